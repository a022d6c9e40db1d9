// One compilation's machine code, with the heat of each instruction and what each call reached.

const INSTRUCTION_CONTEXT = 6;
const SHORTEST_FOLD = 12;
const LOOP_LANES = 3;
const MOST_CALLEES = 5;
const NOTABLE_CALL_SHARE = 0.01;
const MARKED_SHARE = 0.05;

/**
 * The text to the left of each instruction that draws the shortest warm loops.
 * @param {Instruction[]} instructions
 * @param {Heat[]} heats
 */
function drawLoops(instructions, heats) {
  const indices = new Map(instructions.map(([offset], index) => [offset, index]));
  /** @param {number} last */
  const isWarm = (last) =>
    heats.slice(Math.max(last - 5, 0), last + 1).some((heat) => heat.self.count);
  const loops = instructions
    .map(([, , , target], last) => ({ first: indices.get(target ?? -1) ?? Infinity, last }))
    .filter(({ first, last }) => first < last && isWarm(last))
    .sort((a, b) => a.last - a.first - (b.last - b.first));
  const lanes = Array.from({ length: LOOP_LANES }, () => Array(instructions.length).fill(' '));
  for (const { first, last } of loops) {
    const lane = lanes.find((cells) => cells.slice(first, last + 1).every((c) => c === ' '));
    lane
      ?.fill('│', first, last)
      .fill('╭', first, first + 1)
      .fill('╰', last, last + 1);
  }
  return instructions.map((_, index) => lanes.reduce((text, lane) => lane[index] + text, ''));
}

/**
 * @param {FunctionHeat} heat
 * @param {number} location
 */
function placeOf({ profile: { locations, functions }, id }, location) {
  const line = locations.line[location];
  if (locations.caller[location] && locations.function[location] !== id) {
    return `${functions[locations.function[location]].name.replace(/.*[.:](?=\w)/, '')}:${line}`;
  }
  return line ? `line ${line}` : '';
}

/**
 * Points out an instruction that has much of its time from samples at the one after it.
 * @param {Heat} heat
 * @param {Amount} whole
 */
function skidMark({ self, addressed }, whole) {
  const gained = self.count - addressed;
  if (gained <= 1 || gained < MARKED_SHARE * whole.count) return [];
  const mark = element('span', 'callee faint', ' ◀ sampled as it finished');
  mark.title =
    'An interrupt is taken after the slow instruction, so these samples had the address of the next one.';
  return [mark];
}

/**
 * The functions that were sampled below a call, with their shares of its time.
 * @param {Profile} profile
 * @param {Heat} heat
 * @param {boolean} isNotable Else they are folded away, as those of a stray interrupt should be.
 * @param {Update} update
 */
function calleeLines({ functions }, { callees, calls }, isNotable, update) {
  const lines = heaviestFirst(callees).map(([id, amount]) => {
    const title = `${formatCount(amount.count)} of this call's ${formatCountOf(calls.count, 'sample')}`;
    const link = button(
      title,
      () => update({ function: id, code: 0 }),
      withoutPackages(functions[id].name),
    );
    link.ariaLabel = functions[id].name;
    link.tabIndex = -1;
    return element('div', 'callee faint', `↳ ${formatShare(amount.weight, calls.weight)} `, link);
  });
  const rest = lines.splice(isNotable ? MOST_CALLEES : 0);
  if (!rest.length) return lines;
  const more = element('span', 'callee', ' ');
  more.append(
    button('', () => more.replaceWith(...rest), `↳ ${rest.length}${isNotable ? ' more' : ''}`),
  );
  return [...lines, more];
}

/**
 * @param {FunctionHeat} heat
 * @param {number} code
 * @param {Instruction[]} instructions
 * @param {Update} update
 */
function showInstructions(heat, code, instructions, update) {
  const heats = heat.byInstruction(code, instructions);
  const maker = new HeatRows(heat, heats, false);
  const isShown = new Uint8Array(instructions.length).fill(1, 0, INSTRUCTION_CONTEXT);
  heats.forEach((each, at) => {
    if (warmth(each))
      isShown.fill(1, Math.max(at - INSTRUCTION_CONTEXT, 0), at + INSTRUCTION_CONTEXT);
  });
  const lines = instructions.map(([, , location]) => heat.lineOf(location));
  const loops = drawLoops(instructions, heats);
  const notable =
    NOTABLE_CALL_SHARE * heats.reduce((sum, each) => sum + each.self.weight + each.calls.weight, 0);
  /** @param {number} index */
  const rowOf = (index) => {
    const [offset, text, location] = instructions[index];
    const showsPlace = warmth(heats[index]) || location !== instructions[index - 1]?.[2];
    return maker.row(
      heats[index],
      lines[index],
      element('td', 'number faint', `+${offset.toString(16)}`),
      element('td', 'loops', loops[index]),
      element(
        'td',
        '',
        printable(text),
        ...skidMark(heats[index], heat.whole),
        ...calleeLines(heat.profile, heats[index], heats[index].calls.weight >= notable, update),
      ),
      element('td', 'place faint', showsPlace ? placeOf(heat, location) : ''),
    );
  };
  const rows = [];
  // The hottest of the function's own, where its host has other code too.
  let best = { row: /** @type {HTMLElement | undefined} */ (undefined), score: -1 };
  for (let first = 0, end = 0; first < instructions.length; first = end) {
    while (end < instructions.length && isShown[end] === isShown[first]) end++;
    const indices = Array.from({ length: end - first }, (_, step) => first + step);
    if (!isShown[first] && indices.length >= SHORTEST_FOLD) {
      const gap = maker.gap(4, `⋮ ${formatCount(indices.length)} cold instructions`);
      gap.tabIndex = -1;
      gap.onclick = () => {
        const opened = indices.map(rowOf);
        for (const row of opened) gap.before(row);
        gap.remove();
        opened[0].focus();
      };
      rows.push(gap);
      continue;
    }
    for (const index of indices) {
      const row = rowOf(index);
      const score = warmth(heats[index]) * (lines[index] ? 1 : 1e-9);
      best = score > best.score ? { row, score } : best;
      rows.push(row);
    }
  }
  /** @type {Column[]} */
  const columns = [
    ['number', 'Offset'],
    ['loops', ''],
    ['', `Instruction, ${describeCode(heat, code)}`],
    ['place', 'From'],
  ];
  byId('assembly').replaceChildren(maker.table(columns, rows));
  revealRow(byId('assembly'), best.row);
}
