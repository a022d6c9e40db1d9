// A function's source, with the heat of each line.

const SOURCE_CONTEXT = 4;
/** @type {Record<string, string>} */
const SOURCE_REMARKS = {
  changed: ' has changed since it was recorded, so its lines may not match',
  missing: ' was not found; see --path-map and --embed-source',
  'left out': ' was left out of this page',
};

/**
 * @param {FunctionInfo} info
 * @param {string[]} keys The lines that it is known to have.
 * @returns {Map<number, Set<number>>} The lines to show, by file.
 */
function linesToShow({ file: ownFile, line: ownLine }, keys) {
  const files = new Map(ownFile ? [[ownFile, new Set()]] : []);
  /** @type {(file: number, first: number, last: number) => void} */
  const want = (file, first, last) => {
    const lines = files.get(file) ?? new Set();
    for (let line = Math.max(first, 1); line <= last; line++) lines.add(line);
    files.set(file, lines);
  };
  const known = keys.filter(Boolean).map((key) => key.split(':').map(Number));
  for (const [file, line] of known) want(file, line - SOURCE_CONTEXT, line + SOURCE_CONTEXT);
  if (ownFile && ownLine) want(ownFile, ownLine, ownLine + (known.length ? SOURCE_CONTEXT : 25));
  return files;
}

/**
 * @param {FunctionHeat} heat
 * @returns {Map<string, Set<string>>} The reasons, by line.
 */
function deoptimizedLines({ profile: { codes, jit }, id }) {
  const lines = new Map();
  for (const { code, file, line, reason } of jit.deoptimizations) {
    if (!line || codes[code].function !== id) continue;
    const key = `${file}:${line}`;
    lines.set(key, (lines.get(key) ?? new Set()).add(printable(reason)));
  }
  return lines;
}

/**
 * @param {FunctionHeat} heat
 * @param {CodeStore} store
 * @param {number} code Or 0 for all.
 * @param {Instruction[]} instructions
 */
function showSource(heat, store, code, instructions) {
  const heats = heat.byLine(code);
  const hasInlined = [...heats.values()].some((each) => each.inlined.count);
  const maker = new HeatRows(heat, [...heats.values()], hasInlined);
  const listed = new Set(instructions.map(([, , location]) => heat.lineOf(location)));
  const reasons = deoptimizedLines(heat);
  const rows = [];
  for (const [file, lines] of linesToShow(heat.profile.functions[heat.id], [
    ...heats.keys(),
    ...listed,
    ...reasons.keys(),
  ])) {
    const source = store.sources[file] ?? { path: '', state: 'missing', lines: {} };
    rows.push(maker.gap(2, printable(source.path), SOURCE_REMARKS[source.state] ?? ''));
    const indents = [...lines].map((line) => source.lines[line]?.search(/\S/) ?? -1);
    const indent = indents.reduce((least, n) => (n < 0 ? least : Math.min(least, n)), Infinity);
    let previous = 0;
    for (const line of [...lines].sort((a, b) => a - b)) {
      const key = `${file}:${line}`;
      if (!(line in source.lines) && !heats.has(key)) continue;
      if (previous && line > previous + 1) rows.push(maker.gap(2, '⋮'));
      previous = line;
      const text = element('td', '', printable(source.lines[line]?.slice(indent) ?? ''));
      const why = [...(reasons.get(key) ?? [])].join('; ');
      if (why) text.append(element('span', 'deoptimised', `  ◀ deoptimised: ${why}`));
      rows.push(
        maker.row(heats.get(key) ?? noHeat(), key, element('td', 'number faint', `${line}`), text),
      );
    }
  }
  const lineless = heats.get('');
  if (lineless) {
    const text = element('td', 'faint', 'No line is known for this time.');
    rows.push(maker.row(lineless, '', element('td', ''), text));
  }
  byId('source').replaceChildren(
    maker.table(
      [
        ['number', 'Line'],
        ['', 'Source'],
      ],
      rows,
    ),
  );
  const [key] = [...heats].sort(([, a], [, b]) => warmth(b) - warmth(a))[0] ?? [];
  revealRow(
    byId('source'),
    rows.find((row) => row.dataset.line === key),
  );
}
