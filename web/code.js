// A function's source beside its machine code, with heat on both.

const SOURCE_CONTEXT = 4;
const INSTRUCTION_CONTEXT = 6;
const SHORTEST_FOLD = 12;
const LOOP_LANES = 3;
const NO_HEAT = { self: 0, total: 0 };

class CodePanel {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.update = update;
    /** @type {?Promise<CodeStore>} */
    this.loading = null;
    /** @type {unknown[]} What is shown, or about to be. */
    this.shown = [];
    this.whole = 0;
    byId('close').onclick = () => update({ function: 0, code: 0 });
  }

  /**
   * @param {Heat} heat
   * @param {number} hottest
   * @param {string} line A lineKey().
   * @param {HTMLElement[]} cells
   */
  heatRow({ self, total }, hottest, line, ...cells) {
    const shares = [self, total].map((part, column) => {
      const cell = element('td', 'number', part ? formatShare(part, this.whole) : '');
      const strength = Math.sqrt(part / hottest) * (column ? 0.25 : 0.75);
      if (part) cell.style.background = `rgb(var(--heat) / ${strength})`;
      return cell;
    });
    const row = element('tr', '', ...shares, ...cells);
    row.dataset.line = line;
    row.onclick = () => this.link(row);
    return row;
  }

  /**
   * @param {number} colSpan
   * @param {(Node | string)[]} contents
   */
  static gapRow(colSpan, ...contents) {
    const cell = Object.assign(element('td', '', ...contents), { colSpan });
    return element('tr', 'gap', element('td', ''), element('td', ''), cell);
  }

  /**
   * Marks a row, and those of the same line in both panes.
   * @param {HTMLElement} chosen
   */
  link(chosen) {
    for (const pane of [byId('source'), byId('assembly')]) {
      const rows = [...pane.querySelectorAll('tr')].filter((row) =>
        row.classList.toggle(
          'is-chosen',
          row === chosen || (!!row.dataset.line && row.dataset.line === chosen.dataset.line),
        ),
      );
      const first = rows.find((row) => row.cells[1].textContent) ?? rows[0];
      if (first && !pane.contains(chosen)) CodePanel.reveal(pane, first);
    }
  }

  /**
   * @param {HTMLElement} pane
   * @param {HTMLElement} row
   */
  static reveal(pane, row) {
    pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
  }

  /**
   * The line of the function that an instruction belongs to, though it may be in an inlined call.
   * @param {number} location
   * @param {number} id
   */
  lineInFunction(location, id) {
    const { locations } = this.profile;
    while (location && locations.function[location] !== id) location = locations.caller[location];
    return lineKey(this.profile, location);
  }

  /**
   * @param {number} id
   * @param {string[]} keys The lines that it is known to have.
   * @returns {Map<number, Set<number>>} The lines to show, by file.
   */
  linesToShow(id, keys) {
    const { file: ownFile, line: ownLine } = this.profile.functions[id];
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
   * @param {CodeStore} store
   * @param {number} id
   * @param {Map<string, Heat>} heats
   * @param {Instruction[]} instructions
   */
  showSource(store, id, heats, instructions) {
    const listed = new Set(instructions.map(([, , location]) => this.lineInFunction(location, id)));
    const hottest = Math.max(...[...heats.values()].map((heat) => heat.total));
    const rows = [];
    for (const [file, lines] of this.linesToShow(id, [...heats.keys(), ...listed])) {
      const source = store.sources[file] ?? { path: '', state: 'missing', lines: {} };
      /** @type {Record<string, string>} */
      const remarks = {
        changed: ' has changed since it was recorded, so its lines may not match',
        missing: ' was not found; see --path-map and --embed-source',
        'left out': ' was left out of this page',
      };
      rows.push(CodePanel.gapRow(2, printable(source.path), remarks[source.state] ?? ''));
      const indents = [...lines].map((line) => source.lines[line]?.search(/\S/) ?? -1);
      const indent = indents.reduce((least, n) => (n < 0 ? least : Math.min(least, n)), Infinity);
      let previous = 0;
      for (const line of [...lines].sort((a, b) => a - b)) {
        const key = `${file}:${line}`;
        if (!(line in source.lines) && !heats.has(key)) continue;
        if (previous && line > previous + 1) rows.push(CodePanel.gapRow(2, '⋮'));
        previous = line;
        const text = element('td', '', printable(source.lines[line]?.slice(indent) ?? ''));
        const number = element('td', 'number faint', `${line}`);
        rows.push(this.heatRow(heats.get(key) ?? NO_HEAT, hottest, key, number, text));
      }
    }
    const lineless = heats.get('');
    if (lineless) {
      const text = element('td', 'faint', 'No line is known for this time.');
      rows.push(this.heatRow(lineless, hottest, '', element('td', ''), text));
    }
    /** @type {[string, string][]} */
    const columns = [
      ['number', 'Self'],
      ['number', 'Total'],
      ['number', 'Line'],
      ['', 'Source'],
    ];
    byId('source').replaceChildren(table(columns, rows));
    const [key] = [...heats].sort(([, a], [, b]) => b.total - a.total)[0] ?? [];
    return rows.find((row) => row.dataset.line === key);
  }

  /**
   * The text to the left of each instruction that draws the shortest warm loops.
   * @param {Instruction[]} instructions
   * @param {Heat[]} heats
   */
  static drawLoops(instructions, heats) {
    const indices = new Map(instructions.map(([offset], index) => [offset, index]));
    /** @param {number} last */
    const isWarm = (last) => heats.slice(Math.max(last - 5, 0), last + 1).some((heat) => heat.self);
    const loops = instructions
      .map(([, , , target], last) => ({ first: indices.get(target ?? -1) ?? Infinity, last }))
      .filter(({ first, last }) => first < last && isWarm(last))
      .sort((a, b) => a.last - a.first - (b.last - b.first));
    const lanes = Array.from({ length: LOOP_LANES }, () => Array(instructions.length).fill(' '));
    for (const { first, last } of loops) {
      const lane = lanes.find((cells) => cells.slice(first, last + 1).every((c) => c === ' '));
      lane?.fill('│', first, last).fill('╭', first, first + 1).fill('╰', last, last + 1);
    }
    return instructions.map((_, index) => lanes.reduce((text, lane) => lane[index] + text, ''));
  }

  /**
   * @param {number} location
   * @param {number} id
   */
  placeOf(location, id) {
    const { locations, functions } = this.profile;
    const line = locations.line[location];
    if (locations.caller[location] && locations.function[location] !== id) {
      return `${functions[locations.function[location]].name.replace(/.*[.:](?=\w)/, '')}:${line}`;
    }
    return line ? `line ${line}` : '';
  }

  /**
   * @param {number} id
   * @param {Instruction[]} instructions
   * @param {[number, Heat][]} sampled
   */
  showInstructions(id, instructions, sampled) {
    const heats = instructions.map(() => ({ ...NO_HEAT }));
    const isShown = new Uint8Array(instructions.length).fill(1, 0, INSTRUCTION_CONTEXT);
    let at = 0;
    for (const [offset, { self, total }] of sampled) {
      while (instructions[at + 1]?.[0] <= offset) at++;
      heats[at].self += self;
      heats[at].total += total;
      isShown.fill(1, Math.max(at - INSTRUCTION_CONTEXT, 0), at + INSTRUCTION_CONTEXT);
    }
    const lines = instructions.map(([, , location]) => this.lineInFunction(location, id));
    const hottest = heats.reduce((most, heat) => Math.max(most, heat.total), 0);
    const loops = CodePanel.drawLoops(instructions, heats);
    /** @param {number} index */
    const rowOf = (index) => {
      const [offset, text, location] = instructions[index];
      const showsPlace = heats[index].total || location !== instructions[index - 1]?.[2];
      return this.heatRow(
        heats[index],
        hottest,
        lines[index],
        element('td', 'number faint', `+${offset.toString(16)}`),
        element('td', 'loops', loops[index]),
        Object.assign(element('td', '', printable(text)), { title: text }),
        element('td', 'place faint', showsPlace ? this.placeOf(location, id) : ''),
      );
    };
    const rows = [];
    // The hottest of the function's own, where its host has other code too.
    let best = { row: /** @type {?HTMLElement} */ (null), score: -1 };
    for (let first = 0, end = 0; first < instructions.length; first = end) {
      while (end < instructions.length && isShown[end] === isShown[first]) end++;
      const indices = Array.from({ length: end - first }, (_, step) => first + step);
      if (!isShown[first] && indices.length >= SHORTEST_FOLD) {
        const button = element('button', '', `⋮ ${formatCount(indices.length)} cold instructions`);
        const gap = CodePanel.gapRow(4, button);
        button.onclick = () => {
          for (const index of indices) gap.before(rowOf(index));
          gap.remove();
        };
        rows.push(gap);
        continue;
      }
      for (const index of indices) {
        const row = rowOf(index);
        const score = heats[index].total * (lines[index] ? 1 : 1e-9);
        best = score > best.score ? { row, score } : best;
        rows.push(row);
      }
    }
    /** @type {[string, string][]} */
    const columns = [
      ['number', 'Self'],
      ['number', 'Total'],
      ['number', 'Offset'],
      ['loops', ''],
      ['', 'Instruction'],
      ['place', 'From'],
    ];
    byId('assembly').replaceChildren(table(columns, rows));
    return best.row;
  }

  /**
   * @param {number} id
   * @param {[number, Heat][]} versions
   * @param {number} shown
   */
  showVersions(id, versions, shown) {
    const { codes, categories, functions, start } = this.profile;
    const buttons = versions.map(([code, { total }]) => {
      const { tier, category, address, size, time, function: host } = codes[code];
      const button = element(
        'button',
        '',
        swatch(categories[category].colour),
        printable(host === id ? tier : `in ${functions[host].name.slice(-30)}, ${tier}`),
        element('span', 'faint', ` ${formatShare(total, this.whole)}`),
      );
      const when = time ? `, compiled at ${formatTime(start + time)}` : '';
      button.title = `${formatCount(size)} bytes at ${address}${when}`;
      button.ariaPressed = String(code === shown);
      button.onclick = () => this.update({ code });
      return button;
    });
    const hadFocus = byId('versions').contains(document.activeElement);
    byId('versions').replaceChildren(...buttons);
    if (hadFocus) buttons.find((button) => button.ariaPressed === 'true')?.focus();
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   */
  async show({ function: id, code: wanted }, chosen) {
    const request = [id, wanted, chosen];
    if (request.every((part, index) => part === this.shown[index])) return;
    this.shown = request;
    if (!id) return;
    const store = await (this.loading ??= loadCode());
    if (this.shown !== request) return;

    this.whole = chosen.functionTotal[id];
    const [self, total] = [chosen.functionSelf[id], this.whole].map((part) =>
      formatShare(part, chosen.whole),
    );
    byId('code-name').textContent = byId('code-name').title = this.profile.functions[id].name;
    byId('code-facts').textContent = `${self} self, ${total} total`;
    const versions = heatByCode(chosen, id);
    const [code] = versions.find(([each]) => each === wanted) ?? versions[0] ?? [0];
    this.showVersions(id, versions, code);

    const listing = code ? store.listingOf(code) : 'the function has no samples in this selection';
    const instructions = typeof listing === 'string' ? [] : listing;
    const line = this.showSource(store, id, heatByLine(chosen, id), instructions);
    if (line) CodePanel.reveal(byId('source'), line);
    if (!instructions.length) {
      byId('assembly').replaceChildren(element('p', 'note', `No machine code: ${listing}.`));
      return;
    }
    const row = this.showInstructions(id, instructions, heatByOffset(chosen, code));
    if (row) CodePanel.reveal(byId('assembly'), row);
  }
}
