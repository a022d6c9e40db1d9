// The list of a function's compilations, and that of the calls which one of them inlined.

/**
 * @param {FunctionHeat} heat
 * @param {number} code
 */
function describeCode({ profile: { codes, functions }, id }, code) {
  const { tier, function: host } = codes[code];
  return printable(host === id ? tier : `${tier}, in ${withoutPackages(functions[host].name)}`);
}

/**
 * @param {FunctionHeat} heat
 * @param {ReturnType<FunctionHeat['byCode']>} versions
 * @param {number} shown Or 0 for all.
 * @param {Update} update
 */
function showCompilations(heat, versions, shown, update) {
  const { codes, categories, functions, start } = heat.profile;
  /** @type {(code: number, amount: Amount, ...label: (Node | string)[]) => HTMLElement} */
  const rowOf = (code, amount, ...label) => {
    const row = activeRow(
      () => update({ code }),
      shareCell(amount, heat.whole.weight),
      element('td', '', ...label),
    );
    row.classList.toggle('is-chosen', code === shown || versions.length === 1);
    return row;
  };
  const hottestFirst = [...versions].sort((a, b) => b.self.weight - a.self.weight);
  const rows = hottestFirst.map(({ code, self }) => {
    const { category, address, size, time, function: host } = codes[code];
    const when = time ? formatTime(start + time) : '';
    const row = rowOf(
      code,
      self,
      swatch(categories[category].colour),
      describeCode(heat, code),
      ' ',
      element('span', 'faint', when),
    );
    row.title = `${functions[host].name}: ${formatCount(size)} bytes at ${address}`;
    row.dataset.code = `${code}`;
    return row;
  });
  if (rows.length > 1) rows.unshift(rowOf(0, heat.whole, `All ${rows.length}`));
  const pane = byId('versions');
  const { scrollTop } = pane;
  pane.replaceChildren(
    table(
      [
        ['number', 'Share', "Of the samples in this function's code"],
        ['', 'Compilation'],
      ],
      rows,
    ),
  );
  pane.scrollTop = shown ? scrollTop : 0;
  const current = rows.find((row) => row.classList.contains('is-chosen'));
  makeCurrent(current);
  current?.scrollIntoView({ block: 'nearest' });
}

/**
 * @param {FunctionHeat} heat
 * @param {number} code
 * @param {ReturnType<FunctionHeat['inlinedCalls']>} calls
 * @param {Update} update
 */
function showInlinedCalls(heat, code, calls, update) {
  const rows = calls.map(({ function: id, line, level, size, amount }) => {
    const name = element('td', '', ...describeFunction(heat.profile, id));
    name.style.paddingLeft = `${8 + level * INDENT}px`;
    return activeRow(
      () => update({ function: id, code, inlined: false }),
      shareCell(amount, heat.whole.weight),
      element('td', 'wide number faint', size ? formatCount(size) : ''),
      element('td', 'number faint', line ? `${line}` : ''),
      name,
    );
  });
  /** @type {Column[]} */
  const columns = [
    ['number', 'Share', "Of the samples in this function's code, with the calls inlined into it"],
    ['wide number', 'Instructions'],
    ['number', 'At line', 'Of its caller'],
    ['', `Inlined by ${describeCode(heat, code)}`],
  ];
  const none = element('p', 'note', 'This compilation is not known to have inlined anything.');
  byId('assembly').replaceChildren(rows.length ? table(columns, rows) : none);
  revealRow(byId('assembly'));
}
