// The flame graph's boxes as a table whose rows open and close.

const INDENT = 10;
const MOST_OPENED_AT_FIRST = 40;
const MOST_CHILDREN_AT_FIRST = 200;

class CallTree {
  /**
   * @param {Boxes} boxes
   * @param {Update} update
   */
  constructor(boxes, update) {
    this.boxes = boxes;
    this.update = update;
    this.layers = tierLayers(boxes.chosen.profile);
    this.state = DEFAULT_STATE;
    /** @type {?Box} */
    this.zoomed = null;
    this.cursor = boxes.root;
    /** @type {WeakMap<Box, number>} How many children an open box lists. */
    this.listed = new WeakMap();
    /** @type {?Uint8Array} */
    this.matches = null;
  }

  /**
   * Opens a box, and goes on down while one callee has most of the time.
   * @param {Box} box
   */
  open(box) {
    for (let count = 0; count < MOST_OPENED_AT_FIRST; count++) {
      this.listed.set(box, MOST_CHILDREN_AT_FIRST);
      const [heaviest] = this.boxes.childrenOf(box);
      if (!heaviest || heaviest.weight < 0.8 * box.weight) break;
      box = heaviest;
    }
  }

  /** @param {Box} box */
  toggle(box) {
    if (!this.listed.delete(box)) this.open(box);
    this.moveTo(box);
  }

  /** @param {Box} box */
  moveTo(box) {
    this.cursor = box;
    this.fill();
    focusInside('tree');
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Box} box
   */
  takeKey(event, box) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const isOpen = this.listed.has(box);
    if (event.key === (isOpen ? 'ArrowLeft' : 'ArrowRight')) this.toggle(box);
    else if (event.key === 'ArrowRight') this.moveTo(this.boxes.childrenOf(box)[0] ?? box);
    else if (event.key === 'ArrowLeft') this.moveTo((box !== this.zoomed && box.parent) || box);
    else if (event.key === 'z') this.update({ zoom: Boxes.pathTo(box) });
    else return;
    event.preventDefault();
  }

  /**
   * @param {Box} box
   * @param {number} level
   */
  row(box, level) {
    const { boxes } = this;
    const { profile } = boxes.chosen;
    const hasChildren = boxes.childrenOf(box).length > 0;
    const arrow = element('span', 'arrow', hasChildren ? (this.listed.has(box) ? '▾' : '▸') : '');
    arrow.style.marginLeft = `${level * INDENT}px`;
    arrow.onclick = (event) => {
      event.stopPropagation();
      this.toggle(box);
    };
    const [[layer] = [0]] = largestFirst(boxes.mixOf(box));
    const label = box.parent
      ? [swatch(this.layers[layer].colour), ...describeFunction(profile, box.function)]
      : ['all'];
    const self = boxes.selfOf(box);
    const hasCode = box.parent && !profile.functions[box.function].isMark;
    const row = activeRow(
      () => hasCode && this.update({ function: box.function, code: 0 }),
      shareCell(box, boxes.root.weight),
      countCell(box),
      shareCell(self, boxes.root.weight),
      countCell(self),
      element('td', '', arrow, ...label),
    );
    row.ariaLevel = `${level + 1}`;
    if (hasChildren) row.ariaExpanded = String(this.listed.has(box));
    if (box === this.cursor) row.tabIndex = 0;
    row.classList.toggle('is-chosen', !!box.parent && box.function === this.state.function);
    row.classList.toggle('is-match', !!this.matches?.[box.function]);
    row.onfocus = () => (this.cursor = box);
    row.onkeydown = (event) => this.takeKey(event, box);
    return row;
  }

  /**
   * @param {Box} next The first child that is not listed.
   * @param {Box} parent
   * @param {number} level
   */
  moreRow(next, parent, level) {
    const { length } = this.boxes.childrenOf(parent);
    const text = element('td', 'faint', `Show all ${formatCount(length)}`);
    text.style.paddingLeft = `${level * INDENT + 24}px`;
    const showAll = () => {
      this.listed.set(parent, length);
      this.moveTo(next);
    };
    return activeRow(showAll, Object.assign(element('td', ''), { colSpan: 4 }), text);
  }

  fill() {
    const top = this.zoomed ?? this.boxes.root;
    const rows = [];
    /** @type {(Box | HTMLElement)[]} */
    const waiting = [top];
    for (let next; (next = waiting.pop());) {
      if (next instanceof HTMLElement) {
        rows.push(next);
        continue;
      }
      const level = next.depth - top.depth;
      rows.push(this.row(next, level));
      const children = this.boxes.childrenOf(next);
      const count = this.listed.get(next) ?? 0;
      if (count && children[count]) waiting.push(this.moreRow(children[count], next, level + 1));
      for (const child of children.slice(0, count).reverse()) waiting.push(child);
    }
    if (!rows.some((row) => row.tabIndex === 0)) rows[0].tabIndex = 0;
    /** @type {Column[]} */
    const columns = [
      ['number', 'Total', 'Of the selection, with what it calls'],
      ['number', 'Samples'],
      ['number', 'Self', 'Of the selection'],
      ['number', 'Samples'],
      ['', this.boxes.isInverted ? 'Function, and its callers below' : 'Function'],
    ];
    const made = Object.assign(table(columns, rows), { role: 'treegrid' });
    keepingFocus('tree', () => byId('tree').replaceChildren(made));
  }

  /** @param {number} id */
  reveal(id) {
    const box = this.boxes.findFunction(id);
    const trail = Boxes.trailTo(box);
    if (this.zoomed?.parent && !trail.includes(this.zoomed)) this.update({ zoom: '' });
    for (const step of trail) {
      const parent = /** @type {Box} */ (step.parent);
      const needed = this.boxes.childrenOf(parent).indexOf(step) + 1;
      this.listed.set(parent, Math.max(this.listed.get(parent) ?? MOST_CHILDREN_AT_FIRST, needed));
    }
    this.moveTo(box);
    document.activeElement
      ?.querySelector('.arrow')
      ?.scrollIntoView({ block: 'center', inline: 'center' });
  }

  /**
   * @param {State} state
   * @param {Boxes} boxes
   * @param {?Uint8Array} matches
   */
  show(state, boxes, matches) {
    const zoomed = boxes.find(parseIds(state.zoom));
    Object.assign(this, { state, boxes, matches });
    if (zoomed !== this.zoomed && !this.listed.has(zoomed)) this.open(zoomed);
    this.zoomed = zoomed;
    this.fill();
  }
}
