// The rows that source and machine code share: heat on the left, and a link to the other pane.

class HeatRows {
  /**
   * @param {FunctionHeat} heat
   * @param {Heat[]} heats Those of all rows.
   * @param {boolean} hasInlined
   */
  constructor({ whole, chosen }, heats, hasInlined) {
    const ofCode = `of the ${formatCountOf(whole.count, 'sample')} in this function's code`;
    const hottest = heats.reduce(
      (most, each) => Math.max(most, each.self.weight, each.inlined.weight),
      0,
    );
    const deepest = heats.reduce((most, each) => Math.max(most, each.calls.weight), 0);
    const inlined = {
      part: 'inlined',
      title: 'Inlined',
      basis: ofCode,
      whole: whole.weight,
      full: hottest,
    };
    this.columns = /** @type {(typeof inlined & {part: 'self' | 'inlined' | 'calls'})[]} */ ([
      { ...inlined, part: 'self', title: 'Self' },
      ...(hasInlined ? [inlined] : []),
      // Paler, since that time is spent elsewhere.
      {
        part: 'calls',
        title: 'Calls',
        basis: 'of the selection',
        whole: chosen.whole,
        full: 6 * deepest,
      },
    ]);
  }

  /**
   * @param {Heat} heat
   * @param {string} line As lineOf() gives it.
   * @param {HTMLElement[]} cells
   */
  row(heat, line, ...cells) {
    const shares = this.columns.map(({ part, basis, whole, full }) => {
      const { weight, count } = heat[part];
      if (!count) return element('td', 'number');
      const cell = element('td', 'number', formatShare(weight, whole));
      cell.title = `${formatCountOf(count, 'sample')}: ${cell.textContent} ${basis}`;
      cell.style.background = `rgb(var(--heat) / ${0.75 * Math.sqrt(weight / full)})`;
      return cell;
    });
    const row = activeRow(() => linkRows(row), ...shares, ...cells);
    row.dataset.line = line;
    row.dataset.warmth = `${warmth(heat)}`;
    return row;
  }

  /**
   * @param {number} colSpan
   * @param {string[]} texts
   */
  gap(colSpan, ...texts) {
    const blank = Object.assign(element('td', ''), { colSpan: this.columns.length });
    return element('tr', 'gap', blank, Object.assign(element('td', '', ...texts), { colSpan }));
  }

  /**
   * @param {Column[]} columns Those after the heat.
   * @param {HTMLElement[]} rows
   */
  table(columns, rows) {
    /** @type {Column[]} */
    const first = this.columns.map(({ title, basis }) => ['number', title, `Shares ${basis}`]);
    return table([...first, ...columns], rows);
  }
}

/**
 * Marks a row, and those of the same line in both panes.
 * @param {HTMLElement} chosen
 */
function linkRows(chosen) {
  for (const pane of [byId('source'), byId('assembly')]) {
    const rows = [...pane.querySelectorAll('tr')].filter((row) =>
      row.classList.toggle(
        'is-chosen',
        row === chosen || (!!row.dataset.line && row.dataset.line === chosen.dataset.line),
      ),
    );
    rows.sort((a, b) => Number(b.dataset.warmth) - Number(a.dataset.warmth));
    if (rows.length && !pane.contains(chosen)) revealRow(pane, rows[0]);
  }
}

/**
 * @param {HTMLElement} pane
 * @param {?HTMLElement} [row] Or else the first.
 */
function revealRow(pane, row) {
  row ??= /** @type {?HTMLElement} */ (pane.querySelector('tr[tabindex]'));
  if (!row) return;
  makeCurrent(row);
  pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}
