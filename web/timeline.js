// Time by tier or activity, and by thread, with when code was compiled. Dragging selects a range.

const AXIS_HEIGHT = 16;
const COMPILED_HEIGHT = 9;
const MOST_LANES = 100;
const SHORTEST_VIEW = 1e6;

class Timeline {
  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.profile = profile;
    this.update = update;
    this.state = DEFAULT_STATE;
    this.overview = /** @type {HTMLCanvasElement} */ (byId('overview'));
    this.width = 0;
    this.binnedFor = '';
    /** @type {?Bins} */
    this.bins = null;
    /** @type {?[number, number]} */
    this.dragged = null;
    this.compiled = profile.codes.filter((code) => code.time !== null);
    this.events = new TimelineEvents(profile, (time) => this.xOf(time));
    this.lanes = this.addLanes();
    this.listenTo(this.overview, 0);
    this.overview.onkeydown = (event) => this.takeKey(event);
    byId('reset').onclick = () => update({ from: 0, to: 0, left: 0, right: 0, threads: '' });
    byId('zoom-in').onclick = () => this.zoomIn();
  }

  addLanes() {
    const { samples, threads } = this.profile;
    const busy = new Float64Array(threads.length);
    for (let i = 0; i < samples.count; i++) {
      const key = samples.threadAndState[i];
      busy[key >> 1] += key & 1 ? Number.MIN_VALUE : samples.weight[i];
    }
    const ids = [...busy.keys()].filter((id) => busy[id]).sort((a, b) => busy[b] - busy[a]);
    // The busiest process's main thread leads, even if it only waits for the others.
    const main = ids.findIndex((id) => threads[id].tid === threads[ids[0]].pid);
    if (main > 0) ids.unshift(...ids.splice(main, 1));
    const lanes = ids.slice(0, MOST_LANES).map((id) => {
      const { name, tid, pid } = threads[id];
      const label = element(
        'button',
        'label',
        element('span', 'name', name),
        element('span', 'faint', `${tid}`),
      );
      if (tid === pid) label.append(element('span', 'tag', 'main'));
      label.title = `${name}, thread ${tid} of process ${pid}. Click to choose it; with Shift, to add it.`;
      label.onclick = (event) => this.toggleThread(id, event.shiftKey);
      const canvas = element('canvas', '');
      this.listenTo(canvas, id);
      return { id, label, canvas, row: element('div', 'lane', label, canvas) };
    });
    byId('lanes').append(...lanes.map((lane) => lane.row));
    if (ids.length > MOST_LANES) {
      const rest = `${formatCount(ids.length - MOST_LANES)} quieter threads count, without lanes.`;
      byId('lanes').append(element('div', 'label', rest));
    }
    return lanes;
  }

  /**
   * @param {number} id
   * @param {boolean} keepsOthers
   */
  toggleThread(id, keepsOthers) {
    const before = parseIds(this.state.threads);
    const others = keepsOthers ? before.filter((each) => each !== id) : [];
    const isUndone = before.includes(id) && (keepsOthers || before.length === 1);
    this.update({ threads: (isUndone ? others : [...others, id]).join('.') });
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} thread
   */
  listenTo(canvas, thread) {
    /** @param {MouseEvent} event */
    const timeAt = (event) => {
      const [left, right] = this.view();
      return Math.round(
        left + Math.min(Math.max(event.offsetX / canvas.clientWidth, 0), 1) * (right - left),
      );
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.dragged = [timeAt(event), timeAt(event)];
      hideTooltip();
    };
    canvas.onpointermove = (event) => {
      if (!this.dragged) return this.describe(event, timeAt(event), thread);
      this.dragged[1] = timeAt(event);
      this.draw();
    };
    canvas.onpointerup = (event) => {
      const [from, to] = this.range();
      const isClick = this.xOf(to) - this.xOf(from) < 3;
      const { left, right } = this.state;
      if (!this.dragged) return;
      this.dragged = null;
      const mark = this.marksAt(event, thread).find((each) => each.function);
      if (isClick && mark) this.update({ function: mark.function, code: mark.code });
      else this.update(isClick ? { from: left, to: right } : { from, to });
    };
    canvas.onpointerleave = hideTooltip;
  }

  /**
   * @param {PointerEvent} event
   * @param {number} thread
   */
  marksAt({ offsetX, offsetY }, thread) {
    return thread ? [] : this.events.at(offsetX, offsetY - AXIS_HEIGHT);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === 'z') return this.zoomIn();
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    event.preventDefault();
    const [left, right] = this.view();
    const step = Math.ceil((right - left) / 20);
    const [from, to] = this.range();
    const move = event.key === 'ArrowLeft' ? -step : step;
    if (event.shiftKey) {
      this.update({ to: Math.min(Math.max(to + move, from + step), right) });
    } else if (!this.hasRange()) {
      this.update({ from: left, to: left + step });
    } else {
      const allowed = Math.min(Math.max(move, left - from), right - to);
      this.update({ from: from + allowed, to: to + allowed });
    }
  }

  /** The times at the two ends of the timeline. */
  view() {
    const { left, right } = this.state;
    return right > left ? [left, right] : [0, this.profile.duration];
  }

  /** @param {number} time */
  xOf(time) {
    const [left, right] = this.view();
    return Math.round(((time - left) / (right - left)) * this.width);
  }

  /** Whether less is selected than is in view. */
  hasRange() {
    return this.state.from !== this.state.left || this.state.to !== this.state.right;
  }

  zoomIn() {
    const [from, to] = this.range();
    const right = Math.max(to, from + SHORTEST_VIEW);
    if (this.hasRange()) this.update({ from, to: right, left: from, right });
  }

  range() {
    if (this.dragged) return [Math.min(...this.dragged), Math.max(...this.dragged)];
    return [this.state.from, this.state.to || this.profile.duration];
  }

  /**
   * @param {PointerEvent} event
   * @param {number} time
   * @param {number} thread
   */
  describe(event, time, thread) {
    const {
      bins,
      profile: { functions, start },
    } = this;
    if (!bins) return;
    const marks = this.marksAt(event, thread);
    this.overview.style.cursor = marks.some((mark) => mark.function) ? 'pointer' : '';
    if (marks.length) return showTooltip(event.clientX, event.clientY, ...this.events.describe(marks));
    const bin = Math.min(Math.floor((time - this.view()[0]) / bins.duration), bins.count - 1);
    const shares = describeLayers(bins.layers, bins.at(thread, bin));
    const near = thread
      ? []
      : this.compiled.filter((c) => Math.abs(Number(c.time) - time) < bins.duration);
    const names = near
      .slice(0, 6)
      .map((code) => [
        'Compiled ',
        element('b', '', functions[code.function].name),
        element('span', 'faint', ` ${code.tier}`),
      ]);
    if (near.length > names.length) names.push([`and ${near.length - names.length} more`]);
    const title = [element('b', '', formatTime(start + time))];
    showTooltip(event.clientX, event.clientY, title, ...shares, ...names);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {{bottom: number, height: number}} area
   */
  drawBins(context, thread, { bottom, height }) {
    const {
      bins,
      width,
      profile: { isTime },
    } = this;
    if (!bins) return;
    const most = isTime && thread ? bins.duration : bins.tallest(thread) || 1;
    const waiting = bins.layers.length - 1;
    const colours = [
      ...bins.layers.slice(0, -1).map((layer) => layer.colour),
      themeColour('--waiting'),
    ];
    // The most optimised code, or the program, is at the bottom, and time off the CPU on top.
    const order = [...Array(waiting).keys()];
    if (this.state.colours !== 'activity') order.reverse();
    order.push(waiting);
    for (let bin = 0; bin < bins.count; bin++) {
      const x = Math.round((bin * width) / bins.count);
      const end = Math.round(((bin + 1) * width) / bins.count);
      const weights = bins.at(thread, bin);
      let y = bottom;
      for (const layer of order) {
        const size = Math.min((weights[layer] / most) * height, y - (bottom - height));
        if (size <= 0) continue;
        context.fillStyle = colours[layer];
        context.fillRect(x, (y -= size), end - x, size);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const { start } = this.profile;
    const [left, right] = this.view();
    const least = Math.max(((right - left) * 90) / this.width, 1e3);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.font = '10px system-ui, sans-serif';
    context.fillStyle = themeColour('--faint');
    for (let time = Math.ceil((start + left) / step) * step; time < start + right; time += step) {
      const x = this.xOf(time - start);
      context.fillRect(x, 3, 1, 9);
      context.fillText(`${time / 1e9} s`, x + 4, 8);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  drawVeil(context, height) {
    if (!this.dragged && !this.hasRange()) return;
    const [left, right] = this.range().map((time) => this.xOf(time));
    context.fillStyle = themeColour('--veil');
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, this.width - right, height);
    context.fillStyle = themeColour('--accent');
    for (const x of [left, right - 1]) context.fillRect(x, 0, 1, height);
  }

  draw() {
    const { context, height } = prepareCanvas(this.overview);
    const bottom = height - COMPILED_HEIGHT - 3;
    this.drawAxis(context);
    this.drawBins(context, 0, { bottom, height: bottom - AXIS_HEIGHT - this.events.height });
    this.events.draw(context, AXIS_HEIGHT);
    for (const code of this.compiled) {
      context.fillStyle = this.profile.categories[code.category].colour;
      context.fillRect(this.xOf(Number(code.time)), bottom + 2, 2, COMPILED_HEIGHT - 2);
    }
    context.fillStyle = themeColour('--text');
    for (const code of this.compiled.filter((each) => each.function === this.state.function)) {
      context.fillText('▲', this.xOf(Number(code.time)) - 3, bottom + 7);
    }
    this.drawVeil(context, height);
    for (const lane of this.lanes) {
      const drawn = prepareCanvas(lane.canvas);
      this.drawBins(drawn.context, lane.id, { bottom: drawn.height - 1, height: 13 });
      this.drawVeil(drawn.context, drawn.height);
    }
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   */
  show(state, chosen) {
    this.state = state;
    this.width = this.overview.clientWidth;
    const threads = parseIds(state.threads);
    for (const { id, label, row } of this.lanes) {
      label.ariaPressed = String(threads.includes(id));
      row.classList.toggle('is-left-out', threads.length > 0 && !threads.includes(id));
    }
    const [left, right] = this.view();
    const digits = right - left < 1e9 ? 3 : 2;
    const [from, to] = this.range().map((time) =>
      ((this.profile.start + time) / 1e9).toFixed(digits),
    );
    const isAll = !state.from && !state.to && !state.right && !threads.length;
    const keys = [
      ...(this.events.height ? ['▾ deoptimised  ▬ paused'] : []),
      ...(this.compiled.length ? ['Ticks: code compiled'] : []),
    ];
    const hint = isAll ? keys.map((key) => `\n${key}`).join('') : '';
    byId('range').textContent =
      `${from} to ${to} s\n${formatCount(chosen.sampleCount)} samples${hint}`;
    byId('reset').hidden = isAll;
    byId('zoom-in').hidden = !this.hasRange();
    const key = [
      this.width,
      left,
      right,
      state.threads,
      state.cpu,
      state.colours,
      state.frames,
    ].join();
    if (key !== this.binnedFor) {
      const lanes = this.lanes.map((lane) => lane.id);
      this.bins = new Bins(chosen, state, { left, right, pixels: this.width, threads: lanes });
    }
    this.binnedFor = key;
    this.draw();
  }
}
