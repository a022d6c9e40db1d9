// Time by tier and by thread, with when code was compiled. Dragging selects a range.

const AXIS_HEIGHT = 16;
const COMPILED_HEIGHT = 9;
const MOST_LANES = 100;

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
    this.layerCount = profile.categories.length + 1; // the last is time off the CPU
    this.binCount = 1;
    this.binnedFor = '';
    /** @type {Map<number, Float64Array>} By thread, with 0 for the overview. */
    this.bins = new Map();
    /** @type {?[number, number]} */
    this.dragged = null;
    this.compiled = profile.codes.filter((code) => code.time !== null);
    this.lanes = this.addLanes();
    this.listenTo(this.overview, 0);
    this.overview.onkeydown = (event) => this.takeKey(event);
    byId('reset').onclick = () => update({ from: 0, to: 0, threads: '' });
  }

  addLanes() {
    const { samples, threads } = this.profile;
    const busy = new Float64Array(threads.length);
    for (let i = 0; i < samples.count; i++) {
      const key = samples.threadAndState[i];
      busy[key >> 1] += key & 1 ? Number.MIN_VALUE : samples.weight[i];
    }
    const ids = [...busy.keys()].filter((id) => busy[id]).sort((a, b) => busy[b] - busy[a]);
    const lanes = ids.slice(0, MOST_LANES).map((id) => {
      const { name, tid, pid } = threads[id];
      const label = element('button', 'label', name, element('span', 'faint', ` ${tid}`));
      label.title = `Thread ${tid} of process ${pid}. Click to choose it; with Shift, to add it.`;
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
    const { duration } = this.profile;
    /** @param {PointerEvent} event */
    const timeAt = (event) =>
      Math.round(Math.min(Math.max(event.offsetX / canvas.clientWidth, 0), 1) * duration);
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
    canvas.onpointerup = () => {
      const [from, to] = this.range();
      const isClick = ((to - from) / duration) * canvas.clientWidth < 3;
      this.dragged = null;
      this.update(isClick ? { from: 0, to: 0 } : { from, to });
    };
    canvas.onpointerleave = hideTooltip;
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    event.preventDefault();
    const { duration } = this.profile;
    const step = Math.ceil(duration / 20);
    const [from, to] = this.range();
    const move = event.key === 'ArrowLeft' ? -step : step;
    if (event.shiftKey) {
      this.update({ to: Math.min(Math.max(to + move, from + step), duration) });
    } else if (!this.state.to) {
      this.update({ from: 0, to: step });
    } else {
      const allowed = Math.min(Math.max(move, -from), duration - to);
      this.update({ from: from + allowed, to: to + allowed });
    }
  }

  range() {
    if (this.dragged) return [Math.min(...this.dragged), Math.max(...this.dragged)];
    return [this.state.from, this.state.to || this.profile.duration];
  }

  // A bin has enough samples for its height to mean something.
  fillBins() {
    const { samples, nodes, tick, duration, frequency } = this.profile;
    const enough = frequency ? ((duration / 1e9) * frequency) / 6 : Infinity;
    const count = Math.ceil(Math.max(Math.min(this.overview.clientWidth / 4, enough), 1));
    const key = `${count} ${this.state.threads} ${this.state.cpu}`;
    if (key === this.binnedFor) return;
    this.binnedFor = key;
    this.binCount = count;
    const ids = [0, ...this.lanes.map((lane) => lane.id)];
    this.bins = new Map(ids.map((id) => [id, new Float64Array(count * this.layerCount)]));
    const byThread = this.profile.threads.map((_, id) => (id ? this.bins.get(id) : undefined));
    const overview = /** @type {Float64Array} */ (this.bins.get(0));
    const passes = threadAndStateFilter(this.profile, this.state);
    const width = duration / count;
    for (let i = 0; i < samples.count; i++) {
      const task = samples.threadAndState[i];
      const layer = task & 1 ? this.layerCount - 1 : nodes.category[samples.node[i]];
      const lane = byThread[task >> 1];
      // Idle threads would dwarf the rest.
      const isInOverview = passes[task] && (!(task & 1) || this.state.cpu === 'off');
      let time = samples.ticks[i] * tick;
      let left = samples.weight[i];
      for (let bin = Math.min(Math.floor(time / width), count - 1); left > 0 && bin < count; bin++) {
        const part = task & 1 ? Math.min(left, Math.max((bin + 1) * width - time, 0)) : left;
        if (lane) lane[bin * this.layerCount + layer] += part;
        if (isInOverview) overview[bin * this.layerCount + layer] += part;
        time += part;
        left -= part;
      }
    }
  }

  /**
   * @param {number} thread
   * @param {number} bin
   */
  layersAt(thread, bin) {
    const bins = /** @type {Float64Array} */ (this.bins.get(thread));
    return bins.subarray(bin * this.layerCount, (bin + 1) * this.layerCount);
  }

  /**
   * @param {PointerEvent} event
   * @param {number} time
   * @param {number} thread
   */
  describe(event, time, thread) {
    const { duration, categories, functions, start } = this.profile;
    const width = duration / this.binCount;
    const layers = this.layersAt(thread, Math.min(Math.floor(time / width), this.binCount - 1));
    const sum = layers.reduce((a, b) => a + b, 0);
    const shares = largestFirst(new Map(layers.entries()))
      .filter(([, weight]) => weight)
      .map(([layer, weight]) => {
        const { name, colour } = categories[layer] ?? { name: 'Off the CPU', colour: '#8884' };
        return [swatch(colour), `${formatShare(weight, sum)} ${name}`];
      });
    const near = thread ? [] : this.compiled.filter((c) => Math.abs(Number(c.time) - time) < width);
    const names = near.slice(0, 6).map((code) => [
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
   * @param {{width: number, bottom: number, height: number}} area
   */
  drawBins(context, thread, { width, bottom, height }) {
    const { categories, duration, isTime } = this.profile;
    const colours = [...categories.map((category) => category.colour), themeColour('--line')];
    let most = isTime ? duration / this.binCount : 1;
    for (let bin = 0; bin < this.binCount && !(isTime && thread); bin++) {
      most = Math.max(most, this.layersAt(thread, bin).reduce((a, b) => a + b, 0));
    }
    for (let bin = 0; bin < this.binCount; bin++) {
      const x = Math.round((bin * width) / this.binCount);
      const end = Math.round(((bin + 1) * width) / this.binCount);
      const layers = this.layersAt(thread, bin);
      let y = bottom;
      // The most optimised code is at the bottom, and time off the CPU on top.
      for (let step = 0; step < this.layerCount; step++) {
        const layer = (2 * this.layerCount - 2 - step) % this.layerCount;
        const size = Math.min((layers[layer] / most) * height, y - (bottom - height));
        if (size <= 0) continue;
        context.fillStyle = colours[layer];
        context.fillRect(x, (y -= size), end - x, size);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   */
  drawAxis(context, width) {
    const { duration, start } = this.profile;
    const least = Math.max((duration * 90) / width, 1e3);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.font = '10px system-ui, sans-serif';
    context.fillStyle = themeColour('--faint');
    for (let time = Math.ceil(start / step) * step; time < start + duration; time += step) {
      const x = Math.round(((time - start) / duration) * width);
      context.fillRect(x, 3, 1, 9);
      context.fillText(`${time / 1e9} s`, x + 4, 8);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} height
   */
  drawVeil(context, width, height) {
    if (!this.dragged && !this.state.from && !this.state.to) return;
    const [left, right] = this.range().map((time) => (time / this.profile.duration) * width);
    context.fillStyle = themeColour('--veil');
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, width - right, height);
    context.fillStyle = themeColour('--accent');
    for (const x of [left, right - 1]) context.fillRect(Math.round(x), 0, 1, height);
  }

  draw() {
    const { context, width, height } = prepareCanvas(this.overview);
    const bottom = height - COMPILED_HEIGHT - 3;
    this.drawAxis(context, width);
    this.drawBins(context, 0, { width, bottom, height: bottom - AXIS_HEIGHT });
    /** @param {CodeInfo} code */
    const xOf = (code) => Math.round((Number(code.time) / this.profile.duration) * width);
    for (const code of this.compiled) {
      context.fillStyle = this.profile.categories[code.category].colour;
      context.fillRect(xOf(code), bottom + 2, 2, COMPILED_HEIGHT - 2);
    }
    context.fillStyle = themeColour('--text');
    for (const code of this.compiled.filter((each) => each.function === this.state.function)) {
      context.fillText('▲', xOf(code) - 3, bottom + 7);
    }
    this.drawVeil(context, width, height);
    for (const lane of this.lanes) {
      const drawn = prepareCanvas(lane.canvas);
      this.drawBins(drawn.context, lane.id, { width, bottom: drawn.height - 1, height: 13 });
      this.drawVeil(drawn.context, width, drawn.height);
    }
  }

  /**
   * @param {State} state
   * @param {Chosen} chosen
   */
  show(state, chosen) {
    this.state = state;
    const threads = parseIds(state.threads);
    for (const { id, label, row } of this.lanes) {
      label.ariaPressed = String(threads.includes(id));
      row.classList.toggle('is-left-out', threads.length > 0 && !threads.includes(id));
    }
    const [from, to] = this.range().map((time) => ((this.profile.start + time) / 1e9).toFixed(2));
    const hint = this.compiled.length ? '\nTicks: code compiled' : '';
    const isAll = !state.from && !state.to && !threads.length;
    byId('range').textContent =
      `${from} to ${to} s\n${formatCount(chosen.sampleCount)} samples${isAll ? hint : ''}`;
    byId('reset').hidden = isAll;
    this.fillBins();
    this.draw();
  }
}
