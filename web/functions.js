// The table of functions, and the chosen one's callers and callees.

const ROWS_AT_A_TIME = 300;
const MOST_RELATIVES = 100;

class FunctionTable {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.update = update;
    this.rowLimit = ROWS_AT_A_TIME;
  }

  /**
   * @param {number} part
   * @param {number} whole
   */
  static shareCell(part, whole) {
    const cell = element('td', 'number', part ? formatShare(part, whole) : '');
    const share = (100 * part) / whole;
    cell.style.background = `linear-gradient(to left, rgb(var(--heat) / 0.3) ${share}%, #0000 0)`;
    return cell;
  }

  /**
   * @param {Chosen} chosen
   * @param {number} id
   * @param {HTMLElement[]} cells
   */
  row(chosen, id, ...cells) {
    const { name, place, isMark } = this.profile.functions[id];
    const { colour } = this.profile.categories[chosen.functionCategory[id]];
    const where = element('span', 'faint', `  ${printable(place)}`);
    const row = element('tr', '', ...cells, element('td', '', swatch(colour), name, where));
    row.title = name;
    row.tabIndex = -1;
    row.onclick = () => isMark || this.update({ function: id, code: 0 });
    row.onkeydown = (event) => {
      if (event.key === 'Enter') row.click();
      if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
      event.preventDefault();
      const next = event.key === 'ArrowUp' ? row.previousElementSibling : row.nextElementSibling;
      if (next instanceof HTMLElement) next.focus();
    };
    return row;
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  sortedIds(state, chosen, matches) {
    const { functions } = this.profile;
    const { functionSelf: self, functionTotal: total } = chosen;
    /** @type {(a: number, b: number) => number} */
    const compare = (a, b) => {
      if (state.sort.endsWith('name')) return functions[a].name < functions[b].name ? -1 : 1;
      const [first, second] = state.sort.endsWith('total') ? [total, self] : [self, total];
      return first[a] - first[b] || second[a] - second[b];
    };
    const sign = state.sort.startsWith('-') ? -1 : 1;
    return [...total.keys()]
      .filter((id) => total[id] && !functions[id].isMark && (!matches || matches[id]))
      .sort((a, b) => sign * compare(a, b));
  }

  /**
   * @param {State} state
   * @param {string} title
   * @param {string} order The first that a click gives.
   */
  sortButton(state, title, order) {
    const button = element('button', '', title);
    const reversed = order.startsWith('-') ? order.slice(1) : `-${order}`;
    button.dataset.column = order.replace('-', '');
    button.onclick = () => this.update({ sort: state.sort === order ? reversed : order });
    return button;
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  showTable(state, chosen, matches) {
    const ids = this.sortedIds(state, chosen, matches);
    const rows = ids.slice(0, this.rowLimit).map((id) => {
      const self = chosen.functionSelf[id];
      const row = this.row(
        chosen,
        id,
        FunctionTable.shareCell(self, chosen.whole),
        FunctionTable.shareCell(chosen.functionTotal[id], chosen.whole),
        element('td', 'number faint', self ? formatWeight(this.profile, self) : ''),
      );
      row.classList.toggle('is-chosen', id === state.function);
      return row;
    });
    const made = table(
      [
        ['number', this.sortButton(state, 'Self', '-self')],
        ['number', this.sortButton(state, 'Total', '-total')],
        ['wide number', this.profile.isTime ? 'Self time' : 'Self count'],
        ['', this.sortButton(state, 'Function', 'name')],
      ],
      rows,
    );
    const sorter = [...made.querySelectorAll('button')].find(
      (button) => button.dataset.column === state.sort.replace('-', ''),
    );
    const direction = state.sort.startsWith('-') ? 'descending' : 'ascending';
    sorter?.parentElement?.setAttribute('aria-sort', direction);
    const more = element('button', 'note', `Show more of the ${formatCount(ids.length)}`);
    more.hidden = ids.length <= rows.length;
    more.onclick = () => {
      this.rowLimit *= 4;
      this.showTable(state, chosen, matches);
    };
    const current = rows[ids.indexOf(state.function)] ?? rows[0];
    if (current) current.tabIndex = 0;
    const wasSorting = document.activeElement?.matches('th button');
    byId('function-table').replaceChildren(made, more);
    return wasSorting ? sorter : current;
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   */
  showRelatives(state, chosen) {
    if (!state.function) {
      const hint = 'Choose a function to see its callers, its callees and its code.';
      byId('relatives').replaceChildren(element('p', 'note', hint));
      return;
    }
    const { callers, callees } = chosen.relativesOf(state.function);
    const whole = chosen.functionTotal[state.function];
    /** @type {(title: string, relatives: Map<number, number>) => HTMLElement} */
    const list = (title, relatives) => {
      const rows = largestFirst(relatives)
        .slice(0, MOST_RELATIVES)
        .map(([id, weight]) => this.row(chosen, id, FunctionTable.shareCell(weight, whole)));
      if (rows.length) rows[0].tabIndex = 0;
      const columns = /** @type {[string, string][]} */ ([
        ['number', 'Share'],
        ['', rows.length ? title : `${title}: none`],
      ]);
      return table(columns, rows);
    };
    byId('relatives').replaceChildren(list('Callers', callers), list('Callees', callees));
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  show(state, chosen, matches) {
    const hadFocus = byId('functions').contains(document.activeElement);
    const current = this.showTable(state, chosen, matches);
    this.showRelatives(state, chosen);
    if (hadFocus) current?.focus();
  }
}
