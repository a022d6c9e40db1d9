// The tab that shows what the JIT did: findings, and every compilation with the time that it ran.

const FINDINGS_AT_FIRST = 6;

class JitHistory {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.update = update;
    this.rowLimit = ROWS_AT_A_TIME;
    this.findingLimit = FINDINGS_AT_FIRST;
    /** @type {Map<number, Set<string>>} Why each code was deoptimised. */
    this.reasons = new Map();
    for (const { code, text } of profile.jit.deoptimizations) {
      this.reasons.set(code, (this.reasons.get(code) ?? new Set()).add(printable(text)));
    }
  }

  /** @param {() => void} refill */
  findings(refill) {
    const { profile } = this;
    const all = profile.jit.findings;
    const shown = all.filter((each, index) => index < this.findingLimit || !each.function);
    const rows = shown.map(({ function: id, cost, text }) =>
      activeRow(
        () => id && this.update({ function: id, code: 0 }),
        element('td', 'wide number', cost ? formatWeight(profile, cost) : ''),
        element('td', 'prose', printable(text)),
      ),
    );
    const showAll = () => ((this.findingLimit = Infinity), refill());
    if (shown.length < all.length) rows.push(moreRow(all.length - shown.length, 2, showAll));
    /** @type {Column[]} */
    const columns = [
      ['wide number', 'Cost', 'Some of it overlaps'],
      ['', 'Findings, for the whole recording'],
    ];
    return rows.length ? [table(columns, rows)] : [];
  }

  /** @param {Compilation} compilation */
  lifeCell({ code, from, until, isAnnounced, wasLeft }) {
    const { categories, codes, duration, start } = this.profile;
    const bar = element('span', wasLeft ? 'life was-left' : 'life');
    bar.style.marginLeft = `${(98 * from) / duration}%`;
    bar.style.width = `${(98 * (until - from)) / duration}%`;
    bar.style.background = categories[codes[code].category].colour;
    const cell = element('td', '', bar);
    cell.title =
      `${isAnnounced ? 'Announced' : 'First seen'} at ${formatTime(start + from)}, and ` +
      `${wasLeft ? 'deoptimised' : 'last seen'} at ${formatTime(start + until)}`;
    return cell;
  }

  /**
   * @param {Compilation} compilation
   * @param {boolean} isFirst Of its function.
   * @param {State} state
   */
  row(compilation, isFirst, state) {
    const { code, samples, inlined } = compilation;
    const { function: id, tier, size } = this.profile.codes[code];
    const row = activeRow(
      () => this.update({ function: id, code }),
      element('td', '', ...(isFirst ? describeFunction(this.profile, id) : [])),
      element('td', '', printable(tier)),
      element('td', 'number', samples ? formatCount(samples) : ''),
      element('td', 'number faint', size ? formatCount(size) : ''),
      element('td', 'number faint', inlined ? formatCount(inlined) : ''),
      this.lifeCell(compilation),
      element('td', 'deoptimised', [...(this.reasons.get(code) ?? [])].join('\n')),
    );
    row.title = this.profile.functions[id].name;
    row.classList.toggle('starts-group', isFirst);
    row.classList.toggle('is-chosen', code === state.code);
    return row;
  }

  /**
   * @param {State} state
   * @param {?Uint8Array} matches
   */
  show(state, matches) {
    const { codes, jit } = this.profile;
    const refill = () => this.show(state, matches);
    const all = jit.compilations.filter(
      ({ code, from, until }) =>
        until >= state.from &&
        from <= (state.to || Infinity) &&
        (!matches || matches[codes[code].function]),
    );
    const rows = all.slice(0, this.rowLimit).map((each, index) => {
      const isFirst = !index || codes[all[index - 1].code].function !== codes[each.code].function;
      return this.row(each, isFirst, state);
    });
    const showMore = () => ((this.rowLimit += ROWS_AT_A_TIME), refill());
    if (rows.length < all.length) rows.push(moreRow(all.length - rows.length, 7, showMore));
    /** @type {Column[]} */
    const columns = [
      ['', 'Function'],
      ['tier', 'Tier'],
      ['number', 'Samples', 'In the whole recording'],
      ['number', 'Bytes'],
      ['number', 'Inlined', 'How many functions'],
      ['', 'When it was seen running'],
      ['', 'Deoptimised'],
    ];
    const none = element('p', 'note', 'No generated code with a name was sampled here.');
    const listing = rows.length ? table(columns, rows) : none;
    keepingFocus('compilations', () => {
      const focused = [...byId('compilations').querySelectorAll('tr[tabindex]')].findIndex(
        (row) => row === document.activeElement,
      );
      byId('compilations').replaceChildren(...this.findings(refill), listing);
      const current = byId('compilations').querySelectorAll('tr[tabindex]')[Math.max(focused, 0)];
      makeCurrent(/** @type {HTMLElement} */ (current));
    });
  }
}

/**
 * @param {number} count
 * @param {number} columns
 * @param {() => void} onclick
 */
function moreRow(count, columns, onclick) {
  const cell = element('td', 'faint', `and ${formatCount(count)} more`);
  return activeRow(onclick, Object.assign(cell, { colSpan: columns }));
}
