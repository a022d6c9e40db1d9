// The table of functions, and the chosen one's callers and callees.

const ROWS_AT_A_TIME = 300;

class FunctionTable {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.layers = tierLayers(profile);
    this.update = update;
    this.rowLimit = ROWS_AT_A_TIME;
    /** @type {number[]} In the table's order. */
    this.ids = [];
    /** @type {HTMLElement[]} */
    this.rows = [];
    this.refill = () => {};
  }

  /**
   * @param {Chosen} chosen
   * @param {number} id
   * @param {HTMLElement[]} cells
   */
  row(chosen, id, ...cells) {
    const { name, isMark } = this.profile.functions[id];
    const { colour } = this.layers[chosen.functionCategory[id]];
    const row = activeRow(
      () => isMark || this.update({ function: id, code: 0 }),
      ...cells,
      element('td', '', swatch(colour), ...describeFunction(this.profile, id)),
    );
    row.title = name;
    return row;
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  sortedIds(state, chosen, matches) {
    const { functions, origins } = this.profile;
    const [self, total] = [chosen.functionSelf.weight, chosen.functionTotal.weight];
    /** @type {(a: number, b: number) => number} */
    const compare = (a, b) => {
      if (state.sort.endsWith('name')) return functions[a].name < functions[b].name ? -1 : 1;
      const [first, second] = state.sort.endsWith('total') ? [total, self] : [self, total];
      return first[a] - first[b] || second[a] - second[b];
    };
    const sign = state.sort.startsWith('-') ? -1 : 1;
    return [...total.keys()]
      .filter((id) => (functions[id].isMark ? self[id] : total[id]) && (!matches || matches[id]))
      .filter((id) => !state.origin || origins[functions[id].origin] === state.origin)
      .sort((a, b) => sign * compare(a, b));
  }

  /**
   * @param {State} state
   * @param {string} title
   * @param {string} order The first that a click gives.
   */
  sortButton(state, title, order) {
    const reversed = order.startsWith('-') ? order.slice(1) : `-${order}`;
    const made = button(
      '',
      () => this.update({ sort: state.sort === order ? reversed : order }),
      title,
    );
    made.dataset.column = order.replace('-', '');
    return made;
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   */
  showTable(state, chosen) {
    const { ids, profile } = this;
    this.rows = ids.slice(0, this.rowLimit).map((id) => {
      const [self, total] = [amountAt(chosen.functionSelf, id), amountAt(chosen.functionTotal, id)];
      const row = this.row(
        chosen,
        id,
        shareCell(self, chosen.whole),
        countCell(self),
        shareCell(total, chosen.whole),
        countCell(total),
        element('td', 'number faint', self.count ? formatWeight(profile, self.weight) : ''),
      );
      row.classList.toggle('is-chosen', id === state.function);
      return row;
    });
    const made = table(
      [
        ['number', this.sortButton(state, 'Self', '-self'), 'Of the selection'],
        ['number', 'Samples'],
        [
          'number',
          this.sortButton(state, 'Total', '-total'),
          'Of the selection, with what it calls',
        ],
        ['number', 'Samples'],
        ['wide number', profile.isTime ? 'Self time' : 'Self count'],
        ['', this.sortButton(state, 'Function', 'name')],
      ],
      this.rows,
    );
    const sorter = [...made.querySelectorAll('button')].find(
      (each) => each.dataset.column === state.sort.replace('-', ''),
    );
    const direction = state.sort.startsWith('-') ? 'descending' : 'ascending';
    sorter?.parentElement?.setAttribute('aria-sort', direction);
    const more = element('button', 'note', `Show more of the ${formatCount(ids.length)}`);
    more.hidden = ids.length <= this.rows.length;
    more.onclick = () => this.reveal(ids[this.rows.length]);
    const focused = this.rows.find((_, index) => ids[index] === state.function) ?? this.rows[0];
    makeCurrent(focused);
    const wasSorting = document.activeElement?.matches('th button');
    keepingFocus('function-table', () => byId('function-table').replaceChildren(made, more));
    if (wasSorting) sorter?.focus();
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
    const total = amountAt(chosen.functionTotal, state.function);
    /** @type {(title: string, relatives: Map<number, Amount>) => HTMLElement} */
    const list = (title, relatives) => {
      const rows = heaviestFirst(relatives).map(([id, amount]) =>
        this.row(chosen, id, shareCell(amount, total.weight), countCell(amount)),
      );
      makeCurrent(rows[0]);
      /** @type {Column[]} */
      const columns = [
        ['number', 'Share', 'With recursion, one sample can count in several rows'],
        ['number', 'Samples'],
        [
          '',
          rows.length
            ? `${title}, of its ${formatCountOf(total.count, 'sample')} in total`
            : `${title}: none`,
        ],
      ];
      return element('div', '', table(columns, rows));
    };
    byId('relatives').replaceChildren(list('Callers', callers), list('Callees', callees));
  }

  /** @param {number} id */
  reveal(id) {
    const index = this.ids.indexOf(id);
    while (index >= this.rowLimit) this.rowLimit *= 4;
    if (index >= this.rows.length) this.refill();
    this.rows[index]?.focus();
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  show(state, chosen, matches) {
    this.ids = this.sortedIds(state, chosen, matches);
    this.refill = () => this.showTable(state, chosen);
    this.refill();
    keepingFocus('relatives', () => this.showRelatives(state, chosen));
  }
}
