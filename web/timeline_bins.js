// The timeline's columns: for the overview and each lane, the weight of each layer in each.

const SAMPLES_IN_A_BIN = 6; // enough for its height to mean something
const NARROWEST_BIN = 4;

class Bins {
  /**
   * @param {Chosen} chosen
   * @param {State} state
   * @param {{left: number, right: number, pixels: number, threads: number[]}} view
   */
  constructor({ profile, graph }, state, { left, right, pixels, threads }) {
    const { samples, tick, frequency } = profile;
    const isByActivity = state.colours === 'activity';
    const enough = frequency ? (((right - left) / 1e9) * frequency) / SAMPLES_IN_A_BIN : Infinity;
    this.layers = isByActivity ? activityLayers(profile) : tierLayers(profile);
    this.count = Math.ceil(Math.max(Math.min(pixels / NARROWEST_BIN, enough), 1));
    this.duration = (right - left) / this.count;
    const {
      count,
      duration,
      layers: { length: layerCount },
    } = this;
    /** By thread, with 0 for the overview. */
    this.weights = new Map([0, ...threads].map((id) => [id, new Float64Array(count * layerCount)]));

    const lanes = profile.threads.map((_, id) => (id ? this.weights.get(id) : undefined));
    const overview = /** @type {Float64Array} */ (this.weights.get(0));
    const passes = threadAndStateFilter(profile, state);
    for (let i = 0; i < samples.count; i++) {
      const task = samples.threadAndState[i];
      const isOff = task & 1;
      const lane = lanes[task >> 1];
      const busyLayer = isByActivity ? samples.activity[i] : graph.nodes.category[graph.sampleNodes[i]];
      const layer = isOff ? layerCount - 1 : busyLayer;
      // A wait lasts as long as its weight, and so may be spread over several bins.
      const start = samples.ticks[i] * tick - left;
      const end = isOff ? start + samples.weight[i] : start;
      const last = Math.min(Math.floor(end / duration), count - 1);
      for (let bin = Math.max(Math.floor(start / duration), 0); bin <= last; bin++) {
        const part = isOff
          ? Math.min(end, (bin + 1) * duration) - Math.max(start, bin * duration)
          : samples.weight[i];
        if (lane) lane[bin * layerCount + layer] += part;
        if (passes[task]) overview[bin * layerCount + layer] += part;
      }
    }
  }

  /**
   * @param {number} thread
   * @param {number} bin
   */
  at(thread, bin) {
    const { length } = this.layers;
    const weights = /** @type {Float64Array} */ (this.weights.get(thread));
    return weights.subarray(bin * length, (bin + 1) * length);
  }

  /**
   * The weight that fills a lane's height. Waits count only where there is nothing else,
   * since idle threads would dwarf the rest.
   * @param {number} thread
   */
  tallest(thread) {
    let [busy, waiting] = [0, 0];
    for (let bin = 0; bin < this.count; bin++) {
      const weights = this.at(thread, bin);
      busy = Math.max(
        busy,
        weights.subarray(0, -1).reduce((a, b) => a + b, 0),
      );
      waiting = Math.max(waiting, weights[weights.length - 1]);
    }
    return busy || waiting;
  }
}
