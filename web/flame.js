// The flame graph, from the box that is zoomed into downwards.

const ROW_HEIGHT = 20;
const TOP_MARGIN = 4;
const NARROWEST_BOX = 0.6;
const NARROWEST_MATCH = 30;
const DOUBLE_CLICK_MILLISECONDS = 220;
const BOX_TEXT = '#14181f';

class FlameGraph {
  /**
   * @param {Boxes} boxes
   * @param {Update} update
   */
  constructor(boxes, update) {
    this.profile = boxes.chosen.profile;
    this.layers = tierLayers(this.profile);
    this.boxes = boxes;
    this.update = update;
    this.state = DEFAULT_STATE;
    this.scroller = byId('flame');
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
    this.zoomed = this.cursor = boxes.root;
    /** @type {Box[][]} What is drawn, by depth below the zoomed box. */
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
    this.listenToClicks();
  }

  // A click waits to see whether a second follows. A slow second click may land on the code panel
  // that the first one opened, so it is caught wherever it lands.
  listenToClicks() {
    /** @type {?{box: Box | undefined, timer: number}} */
    let first = null;
    this.canvas.onclick = (event) => {
      const box = this.boxAt(event);
      first = { box, timer: setTimeout(() => this.choose(box), DOUBLE_CLICK_MILLISECONDS) };
    };
    /** @param {MouseEvent} event */
    const takeSecond = (event) => {
      if (event.detail < 2) first = null;
      if (!first) return;
      clearTimeout(first.timer);
      event.preventDefault();
      event.stopPropagation();
      if (event.type !== 'click' || event.detail > 2) return;
      const { box = this.boxes.root } = first;
      this.zoomTo(box === this.zoomed ? (box.parent ?? box) : box);
    };
    addEventListener('mousedown', takeSecond, true);
    addEventListener('click', takeSecond, true);
  }

  layOut() {
    const width = this.canvas.clientWidth;
    this.rows = [];
    for (let row = [Object.assign(this.zoomed, { x: 0, width })]; row.length;) {
      this.rows.push(row);
      row = row.flatMap((box) => {
        let { x } = box;
        return this.boxes.childrenOf(box).filter((child) => {
          child.x = x;
          x += child.width = (child.weight / this.zoomed.weight) * width;
          return child.width >= NARROWEST_BOX;
        });
      });
    }
    const height = this.rows.length * ROW_HEIGHT + 2 * TOP_MARGIN;
    byId('flame-height').style.height = `${Math.max(height, this.scroller.clientHeight)}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    if (!this.isDrawn(this.cursor)) this.cursor = this.zoomed;
  }

  /**
   * @param {number} depth
   * @returns {Box[]}
   */
  rowAt(depth) {
    return this.rows[depth - this.zoomed.depth] ?? [];
  }

  /** @param {Box} box */
  isDrawn(box) {
    return this.rowAt(box.depth).includes(box);
  }

  /** @param {number} depth */
  topOf(depth) {
    return TOP_MARGIN + (depth - this.zoomed.depth) * ROW_HEIGHT - this.scroller.scrollTop;
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX: x, offsetY: y }) {
    const row = this.rowAt(Math.floor((y - this.topOf(0)) / ROW_HEIGHT));
    return row.find((box) => x >= box.x && x < box.x + box.width);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {{characterWidth: number, outline: string, hasFocus: boolean}} look
   */
  drawBox(context, box, { characterWidth, outline, hasFocus }) {
    const y = this.topOf(box.depth);
    const width = box.width > 2 ? box.width - 1 : box.width;
    const mix = box.parent ? largestFirst(this.boxes.mixOf(box)) : [];
    const isFaded = this.matches && !this.matches[box.function];
    context.globalAlpha = isFaded ? 0.3 : 1;
    context.fillStyle = this.layers[mix[0]?.[0] ?? 0].colour;
    context.beginPath();
    context.roundRect(box.x, y, width, ROW_HEIGHT - 1, width > 6 ? 2 : 0);
    context.fill();
    if (this.profile.origins[this.profile.functions[box.function].origin] === 'dependency') {
      context.fillStyle = '#fff6';
      context.fill();
    }
    if (hasFocus ? box === this.cursor : box.parent && box.function === this.state.function) {
      context.strokeStyle = outline;
      context.stroke();
    }
    // A function that ran in several tiers shows the lesser ones along its lower edge.
    let right = box.x + width;
    for (const [layer, weight] of mix.slice(1)) {
      const part = (weight / box.weight) * width;
      context.fillStyle = this.layers[layer].colour;
      context.fillRect((right -= part), y + ROW_HEIGHT - 5, part, 4);
    }
    const room = Math.floor((width - 8) / characterWidth);
    if (room < 3) return;
    const name = shorten(this.boxes.nameOf(box), room);
    const share = `  ${formatShare(box.weight, this.boxes.root.weight)}`;
    const place = `  ${box.parent ? this.profile.functions[box.function].place : ''}`;
    context.fillStyle = isFaded ? outline : BOX_TEXT;
    context.globalAlpha = isFaded ? 0.6 : 1;
    context.fillText(name, box.x + 4, y + 10, width - 8);
    context.globalAlpha *= 0.6;
    const used = context.measureText(name).width;
    const left = room - used / characterWidth;
    const remark = [share + place, share].find((text) => text.length <= left);
    if (remark) context.fillText(remark, box.x + 4 + used, y + 10, width - 8 - used);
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
    for (const row of this.rows) {
      const top = this.topOf(row[0].depth);
      if (top + ROW_HEIGHT < 0 || top > height) continue;
      for (const box of row) this.drawBox(context, box, look);
    }
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   */
  describe(box, x, y) {
    const { profile, boxes } = this;
    const [, ...whereabouts] = box.parent ? describeFunction(profile, box.function) : [];
    const self = boxes.selfOf(box);
    const share = formatShare(box.weight, boxes.root.weight);
    showTooltip(
      x,
      y,
      [element('b', '', boxes.nameOf(box).slice(0, 400))],
      whereabouts,
      [
        `${share} of the selection: ${formatCountOf(box.count, 'sample')}, ${formatWeight(profile, box.weight)}`,
      ],
      self.count
        ? [
            `${formatShare(self.weight, boxes.root.weight)} self: ${formatCountOf(self.count, 'sample')}`,
          ]
        : [],
      ...(box.parent ? describeLayers(this.layers, boxes.mixOf(box)) : []),
    );
  }

  /** @param {Box} [box] */
  choose(box) {
    if (!box?.parent || this.profile.functions[box.function].isMark) return;
    this.cursor = box;
    this.update({ function: box.function, code: 0 });
    this.scrollTo(box);
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.cursor = box;
    this.update({ zoom: Boxes.pathTo(box) });
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { cursor } = this;
    const row = this.rowAt(cursor.depth);
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: this.rowAt(cursor.depth + 1).find((box) => box.parent === cursor),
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
  scrollTo(box) {
    const below = this.topOf(box.depth + 1) + TOP_MARGIN - this.scroller.clientHeight;
    this.scroller.scrollTop += Math.min(this.topOf(box.depth) - TOP_MARGIN, Math.max(below, 0));
  }

  /** @param {Box} box */
  moveTo(box) {
    if (!this.isDrawn(box)) this.zoomTo(box);
    this.cursor = box;
    this.scrollTo(box);
    this.draw();
    const { left, top } = this.canvas.getBoundingClientRect();
    this.describe(box, left + box.x, top + this.topOf(box.depth) + 6);
  }

  /**
   * Moves to a function, and zooms as little as makes it wide enough to see.
   * @param {number} id
   */
  reveal(id) {
    const box = this.boxes.findFunction(id);
    if (!this.isDrawn(box) || box.width < NARROWEST_MATCH) {
      const heaviest = (box.weight * this.canvas.clientWidth) / NARROWEST_MATCH;
      const trail = [this.boxes.root, ...Boxes.trailTo(box)];
      this.zoomTo(trail.find((step) => step.weight <= heaviest) ?? box);
    }
    this.canvas.focus();
    this.moveTo(box);
  }

  /**
   * @param {State} state
   * @param {Boxes} boxes
   * @param {?Uint8Array} matches By function, if there is a search.
   */
  show(state, boxes, matches) {
    if (state.zoom !== this.state.zoom || state.frames !== this.state.frames)
      this.scroller.scrollTop = 0;
    this.state = state;
    this.boxes = boxes;
    this.matches = matches;
    this.zoomed = boxes.find(parseIds(state.zoom));
    this.layOut();
    this.draw();
  }
}
