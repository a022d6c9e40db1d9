// The samples that the range, the threads and the CPU state choose, added up.

class Chosen {
  /**
   * @param {Profile} profile
   * @param {Tree} tree
   * @param {Uint8Array} isOutermost By node: whether its function is not among its callers.
   * @param {State} state
   */
  constructor(profile, tree, isOutermost, state) {
    this.profile = profile;
    this.tree = tree;
    this.isOutermost = isOutermost;
    this.self = new Float64Array(profile.nodes.count);
    this.sampleCount = this.addSamples(state);
    this.total = tree.addUp(this.self);
    this.whole = this.total[0];

    const { nodes, functions, categories } = profile;
    this.functionSelf = new Float64Array(functions.length);
    this.functionTotal = new Float64Array(functions.length);
    this.functionCategory = new Uint8Array(functions.length); // in which it has the most time
    this.byCategory = new Float64Array(categories.length);
    const mix = new Float64Array(functions.length * categories.length);
    for (let node = 1; node < nodes.count; node++) {
      const id = nodes.function[node];
      const category = nodes.category[node];
      this.functionSelf[id] += this.self[node];
      this.functionTotal[id] += isOutermost[node] * this.total[node];
      this.byCategory[category] += this.self[node];
      const first = id * categories.length;
      mix[first + category] += this.total[node];
      if (mix[first + category] > mix[first + this.functionCategory[id]]) {
        this.functionCategory[id] = category;
      }
    }
  }

  /** @param {State} state */
  addSamples(state) {
    const { samples, tick } = this.profile;
    const passes = threadAndStateFilter(this.profile, state);
    const { from } = state;
    const to = state.to || Infinity;
    let count = 0;
    for (let i = 0; i < samples.count; i++) {
      if (!passes[samples.threadAndState[i]]) continue;
      // A run of samples lasts as long as its weight.
      const time = samples.ticks[i] * tick;
      const run = samples.repeats[i] + 1;
      const period = run > 1 ? samples.weight[i] / run : Infinity;
      const taken = countBefore(to - time, period, run) - countBefore(from - time, period, run);
      if (taken <= 0) continue;
      this.self[samples.node[i]] += (samples.weight[i] * taken) / run;
      count += taken;
    }
    return count;
  }

  /**
   * The time in each function that calls this one, and in each that it calls.
   * @param {number} id
   */
  relativesOf(id) {
    const { nodes } = this.profile;
    /** @type {Map<number, number>[]} */
    const [callers, callees] = [new Map(), new Map()];
    for (let node = 1; node < nodes.count; node++) {
      const caller = nodes.function[nodes.caller[node]];
      if (!this.total[node] || !this.isOutermost[node]) continue;
      if (nodes.function[node] === id && caller) addTo(callers, caller, this.total[node]);
      else if (caller === id) addTo(callees, nodes.function[node], this.total[node]);
    }
    return { callers, callees };
  }

  /**
   * The time in stacks that pass through any marked function.
   * @param {Uint8Array} marks
   */
  timeThrough(marks) {
    const { nodes } = this.profile;
    const isInside = new Uint8Array(nodes.count);
    let time = 0;
    for (let node = 1; node < nodes.count; node++) {
      isInside[node] = isInside[nodes.caller[node]] | marks[nodes.function[node]];
      time += isInside[node] * this.self[node];
    }
    return time;
  }
}

/**
 * @param {number} time From the first of a run of samples.
 * @param {number} period
 * @param {number} run
 */
function countBefore(time, period, run) {
  if (time <= 0) return 0;
  return run === 1 ? 1 : Math.min(Math.ceil(time / period), run);
}

/**
 * @param {Profile} profile
 * @param {{threads: string, cpu: string}} state
 */
function threadAndStateFilter(profile, state) {
  const threads = new Set(parseIds(state.threads));
  return new Uint8Array(2 * profile.threads.length).map((_, key) =>
    Number((!threads.size || threads.has(key >> 1)) && state.cpu !== (key & 1 ? 'on' : 'off')),
  );
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 * @param {Key} key
 * @param {number} amount
 */
function addTo(sums, key, amount) {
  sums.set(key, (sums.get(key) ?? 0) + amount);
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 */
function largestFirst(sums) {
  return [...sums].sort((a, b) => b[1] - a[1]);
}
