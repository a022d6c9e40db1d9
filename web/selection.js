// The samples that the range, the threads and the CPU state choose, added up over one graph.

class Chosen {
  /**
   * @param {Profile} profile
   * @param {Graph} graph
   * @param {State} state
   */
  constructor(profile, graph, state) {
    const { functions, categories, activities, origins } = profile;
    this.profile = profile;
    this.graph = graph;
    this.self = noAmounts(graph.nodes.count);
    // In these two, the last layer is time off the CPU.
    this.byTier = new Float64Array(categories.length + 1);
    this.byActivity = new Float64Array(activities.length + 1);
    this.byOrigin = new Float64Array(origins.length);
    this.addSamples(state);
    this.total = totalAmounts(graph.tree, this.self);
    this.whole = this.total.weight[0];
    this.sampleCount = this.total.count[0];

    this.functionSelf = noAmounts(functions.length);
    this.functionTotal = noAmounts(functions.length);
    for (const measure of /** @type {const} */ (['weight', 'count', 'off']))
      this.addFunctions(measure);
    this.functionCategory = this.findMainCategories();
  }

  /** @param {State} state */
  addSamples(state) {
    const { samples, tick, categories, activities } = this.profile;
    const { sampleNodes, nodes } = this.graph;
    const passes = threadAndStateFilter(this.profile, state);
    const { from } = state;
    const to = state.to || Infinity;
    for (let i = 0; i < samples.count; i++) {
      if (!passes[samples.threadAndState[i]]) continue;
      // A run of samples lasts as long as its weight.
      const time = samples.ticks[i] * tick;
      const run = samples.repeats[i] + 1;
      const period = run > 1 ? samples.weight[i] / run : Infinity;
      const taken = countBefore(to - time, period, run) - countBefore(from - time, period, run);
      if (taken <= 0) continue;
      const node = sampleNodes[i];
      const weight = (samples.weight[i] * taken) / run;
      const isOff = samples.threadAndState[i] & 1;
      this.self.weight[node] += weight;
      this.self.count[node] += taken;
      this.self.off[node] += isOff * weight;
      this.byTier[isOff ? categories.length : nodes.category[node]] += weight;
      this.byActivity[isOff ? activities.length : samples.activity[i]] += weight;
      this.byOrigin[samples.origin[i]] += weight;
    }
  }

  /** @param {keyof Amounts} measure */
  addFunctions(measure) {
    const { count, function: ids, isOutermost } = this.graph.nodes;
    const [self, total] = [this.self[measure], this.total[measure]];
    const [functionSelf, functionTotal] = [this.functionSelf[measure], this.functionTotal[measure]];
    for (let node = 1; node < count; node++) {
      functionSelf[ids[node]] += self[node];
      functionTotal[ids[node]] += isOutermost[node] * total[node];
    }
  }

  /** By function: the category in which it has the most time, or the layer for time off the CPU. */
  findMainCategories() {
    const { functions, categories } = this.profile;
    const { nodes } = this.graph;
    const main = new Uint8Array(functions.length);
    const mix = new Float64Array(functions.length * categories.length);
    for (let node = 1; node < nodes.count; node++) {
      const id = nodes.function[node];
      const first = id * categories.length;
      const weight = (mix[first + nodes.category[node]] += this.total.weight[node]);
      if (weight > mix[first + main[id]]) main[id] = nodes.category[node];
    }
    const { off, weight } = this.functionTotal;
    return main.map((category, id) => (2 * off[id] > weight[id] ? categories.length : category));
  }

  /**
   * The nodes that have samples and pass a test, in the tree's order.
   * @param {(node: number) => unknown} passes
   */
  nodesWhere(passes) {
    const { order } = this.graph.tree;
    const { count } = this.total;
    const found = [];
    for (let at = 1; at < order.length; at++) {
      if (count[order[at]] && passes(order[at])) found.push(order[at]);
    }
    return found;
  }

  /**
   * Adds up the samples at and below the nodes, by key. A sample counts once for each key.
   * @template Key
   * @param {number[]} nodes In the tree's order.
   * @param {(node: number) => Key} keyOf
   */
  totalsBy(nodes, keyOf) {
    const { tree } = this.graph;
    /** @type {Map<Key, Amount>} */
    const sums = new Map();
    const coveredUntil = new Map();
    for (const node of nodes) {
      const key = keyOf(node);
      if (tree.position[node] < coveredUntil.get(key)) continue;
      coveredUntil.set(key, tree.endOf(node));
      addAmount(sumFor(sums, key), this.total, node);
    }
    return sums;
  }

  /**
   * Adds up the samples that stopped at the nodes, by key.
   * @template Key
   * @param {number[]} nodes
   * @param {(node: number) => Key} keyOf
   */
  selvesBy(nodes, keyOf) {
    /** @type {Map<Key, Amount>} */
    const sums = new Map();
    for (const node of nodes) {
      if (this.self.count[node]) addAmount(sumFor(sums, keyOf(node)), this.self, node);
    }
    return sums;
  }

  /**
   * For each other function, the samples in which it calls this one, or is called by it.
   * @param {number} id
   */
  relativesOf(id) {
    const { function: ids, caller } = this.graph.nodes;
    const calls = this.nodesWhere((node) => ids[node] === id && caller[node]);
    const called = this.nodesWhere((node) => ids[caller[node]] === id);
    return {
      callers: this.totalsBy(calls, (node) => ids[caller[node]]),
      callees: this.totalsBy(called, (node) => ids[node]),
    };
  }

  /**
   * The time in stacks that pass through any marked function.
   * @param {Uint8Array} marks
   */
  timeThrough(marks) {
    const nodes = this.nodesWhere((node) => marks[this.graph.nodes.function[node]]);
    return this.totalsBy(nodes, () => 0).get(0)?.weight ?? 0;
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
