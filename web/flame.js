// The flame graph. A box's children are worked out only when it is wide enough to draw.

const ROW_HEIGHT = 20;
const TOP_MARGIN = 8;
const NARROWEST_BOX = 0.6;
const BOX_TEXT = '#14181f';

/**
 * @typedef {object} Box
 * @property {number} function
 * @property {?Box} parent
 * @property {number} depth
 * @property {number} weight
 * @property {number[]} nodes The tree's nodes that it merges,
 * @property {number[]} weights and how much of each.
 * @property {Box[]} [children]
 * @property {[number, number][]} [mix] Its categories, the largest first.
 * @property {number} x
 * @property {number} width
 */

/**
 * A qualified name loses its packages first, then its class, and then its end.
 * @param {string} name
 * @param {number} room
 */
function shorten(name, room) {
  for (let rest; name.length > room && (rest = /^[\w$]+(?:\.|::)(?=[\w$<~]{3})(.*)/.exec(name)); ) {
    name = rest[1];
  }
  return name.length > room ? `${name.slice(0, room - 1)}…` : name;
}

class FlameGraph {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.update = update;
    this.state = DEFAULT_STATE;
    this.scroller = byId('flame');
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
    this.tree = new Tree(new Uint32Array(1));
    this.self = this.total = new Float64Array(1);
    this.root = this.cursor = FlameGraph.makeBox(0, null);
    /** @type {Box[][]} What is drawn, by depth. */
    this.rows = [];
    /** @type {?Uint8Array} */
    this.matches = null;

    this.scroller.onscroll = () => this.draw();
    this.canvas.onfocus = this.canvas.onblur = () => this.draw();
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.takeKey(event);
    this.canvas.onpointermove = (event) => {
      const box = this.boxAt(event);
      this.canvas.style.cursor = box ? 'pointer' : '';
      if (box) this.describe(box, event.clientX, event.clientY);
      else hideTooltip();
    };
    this.canvas.onclick = (event) => this.choose(this.boxAt(event));
    this.canvas.ondblclick = (event) => this.zoomTo(this.boxAt(event) ?? this.root);
  }

  /**
   * @param {number} id
   * @param {?Box} parent
   * @returns {Box}
   */
  static makeBox(id, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return { function: id, parent, depth, weight: 0, nodes: [], weights: [], x: 0, width: 0 };
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const { tree, total, self } = this;
    /** @type {Map<number, Box>} */
    const found = new Map();
    /** @type {(node: number, weight: number) => void} */
    const add = (node, weight) => {
      if (!node || !weight) return;
      const id = this.profile.nodes.function[node];
      let child = found.get(id);
      if (!child) found.set(id, (child = FlameGraph.makeBox(id, box)));
      child.nodes.push(node);
      child.weights.push(weight);
      child.weight += weight;
    };
    if (!this.state.inverted) {
      for (const node of box.nodes) {
        for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) {
          add(child, total[child]);
        }
      }
    } else if (box.parent) {
      box.nodes.forEach((node, index) => add(tree.caller[node], box.weights[index]));
    } else {
      self.forEach((weight, node) => add(node, weight));
    }
    return (box.children = [...found.values()].sort((a, b) => b.weight - a.weight));
  }

  /** @param {Box} box */
  mixOf(box) {
    if (!box.mix) {
      const sums = new Float64Array(this.profile.categories.length);
      box.nodes.forEach((node, i) => (sums[this.profile.nodes.category[node]] += box.weights[i]));
      box.mix = largestFirst(new Map(sums.entries())).filter(([, weight]) => weight);
    }
    return box.mix;
  }

  layOut() {
    const width = this.canvas.clientWidth;
    let zoomed = Object.assign(this.root, { x: 0, width });
    this.rows = [[zoomed]];
    for (const id of parseIds(this.state.zoom)) {
      const child = this.childrenOf(zoomed).find((box) => box.function === id);
      if (!child) break;
      this.rows.push([(zoomed = Object.assign(child, { x: 0, width }))]);
    }
    for (let row = [zoomed]; row.length; ) {
      row = row.flatMap((box) => {
        let { x } = box;
        return this.childrenOf(box).filter((child) => {
          child.x = x;
          x += child.width = (child.weight / zoomed.weight) * width;
          return child.width >= NARROWEST_BOX;
        });
      });
      if (row.length) this.rows.push(row);
    }
    const height = this.rows.length * ROW_HEIGHT + 2 * TOP_MARGIN;
    byId('flame-height').style.height = `${Math.max(height, this.scroller.clientHeight)}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    if (!this.rows[this.cursor.depth]?.includes(this.cursor)) this.cursor = zoomed;
  }

  /** @param {number} depth */
  topOf(depth) {
    return TOP_MARGIN + depth * ROW_HEIGHT - this.scroller.scrollTop;
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX: x, offsetY: y }) {
    const row = this.rows[Math.floor((y - this.topOf(0)) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.parent ? this.profile.functions[box.function].name : 'all';
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {{characterWidth: number, outline: string, hasFocus: boolean}} look
   */
  drawBox(context, box, { characterWidth, outline, hasFocus }) {
    const { categories } = this.profile;
    const y = this.topOf(box.depth);
    const width = box.width > 2 ? box.width - 1 : box.width;
    const mix = this.mixOf(box);
    context.globalAlpha = !this.matches || this.matches[box.function] ? 1 : 0.3;
    context.fillStyle = categories[mix[0]?.[0] ?? 0].colour;
    context.beginPath();
    context.roundRect(box.x, y, width, ROW_HEIGHT - 1, width > 6 ? 2 : 0);
    context.fill();
    if (hasFocus ? box === this.cursor : box.parent && box.function === this.state.function) {
      context.strokeStyle = outline;
      context.stroke();
    }
    // A function that ran in several tiers shows the lesser ones along its lower edge.
    let right = box.x + width;
    for (const [category, weight] of mix.slice(1)) {
      const part = (weight / box.weight) * width;
      context.fillStyle = categories[category].colour;
      context.fillRect((right -= part), y + ROW_HEIGHT - 5, part, 4);
    }
    const room = Math.floor((width - 8) / characterWidth);
    if (room < 3) return;
    const name = shorten(this.nameOf(box), room);
    const share = `  ${formatShare(box.weight, this.root.weight)}`;
    const isFaded = context.globalAlpha < 1;
    context.fillStyle = isFaded ? outline : BOX_TEXT;
    context.globalAlpha = isFaded ? 0.6 : 1;
    context.fillText(name, box.x + 4, y + 10);
    context.globalAlpha *= 0.6;
    if (name.length + share.length <= room) {
      context.fillText(share, box.x + 4 + name.length * characterWidth, y + 10);
    }
  }

  draw() {
    const { context, height } = prepareCanvas(this.canvas);
    context.font = `11.5px ${themeColour('--mono')}`;
    context.lineWidth = 1.5;
    const look = {
      characterWidth: context.measureText('m').width,
      outline: themeColour('--text'),
      hasFocus: this.canvas.matches(':focus-visible'),
    };
    this.rows.forEach((row, depth) => {
      if (this.topOf(depth + 1) < 0 || this.topOf(depth) > height) return;
      for (const box of row) this.drawBox(context, box, look);
    });
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   */
  describe(box, x, y) {
    const { functions, categories } = this.profile;
    const amount = formatWeight(this.profile, box.weight);
    showTooltip(
      x,
      y,
      [element('b', '', this.nameOf(box).slice(0, 400))],
      [element('span', 'faint', box.parent ? printable(functions[box.function].place) : '')],
      [`${formatShare(box.weight, this.root.weight)} of the selection, ${amount}`],
      ...(box.parent ? this.mixOf(box) : []).map(([category, weight]) => [
        swatch(categories[category].colour),
        `${formatShare(weight, box.weight)} ${categories[category].name}`,
      ]),
    );
  }

  /** @param {Box} [box] */
  choose(box) {
    if (!box) return;
    this.cursor = box;
    const hasCode = box.parent && !this.profile.functions[box.function].isMark;
    this.update(hasCode ? { function: box.function, code: 0 } : { zoom: '' });
  }

  /** @param {Box} box */
  zoomTo(box) {
    const path = [];
    for (let step = box; step.parent; step = step.parent) path.push(step.function);
    this.update({ zoom: path.reverse().join('.') });
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { cursor } = this;
    const row = this.rows[cursor.depth];
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: this.rows[cursor.depth + 1]?.find((box) => box.parent === cursor),
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    if (event.key === 'Enter') this.choose(cursor);
    else if (event.key === 'z') this.zoomTo(cursor);
    else if (event.key in moves) this.moveTo(moves[event.key] ?? cursor);
    else return;
    event.preventDefault();
  }

  /** @param {Box} box */
  moveTo(box) {
    this.cursor = box;
    const below = this.topOf(box.depth + 1) + TOP_MARGIN - this.scroller.clientHeight;
    this.scroller.scrollTop += Math.min(this.topOf(box.depth) - TOP_MARGIN, Math.max(below, 0));
    this.draw();
    const { left, top } = this.canvas.getBoundingClientRect();
    this.describe(box, left + box.x, top + this.topOf(box.depth) + 6);
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   * @param {Tree} tree
   * @param {?Uint8Array} matches By function, if there is a search.
   */
  show(state, chosen, tree, matches) {
    if (tree !== this.tree || chosen.self !== this.self || state.inverted !== this.state.inverted) {
      this.tree = tree;
      this.self = chosen.self;
      this.total = tree.addUp(chosen.self);
      this.root = { ...FlameGraph.makeBox(0, null), weight: chosen.whole, nodes: [0], mix: [] };
    }
    this.state = state;
    this.matches = matches;
    this.layOut();
    this.draw();
  }
}
