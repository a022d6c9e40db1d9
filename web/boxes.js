// The call tree with calls of one function merged, as the flame graph and the call tree show it.
// A box's children are worked out only when they are asked for.

/**
 * @typedef {object} BoxParts
 * @property {number} function
 * @property {?Box} parent
 * @property {number} depth
 * @property {number[]} nodes The tree's nodes that it merges,
 * @property {number[]} sources and for each, the node whose samples it has.
 * @property {Box[]} [children]
 * @property {Float64Array} [mix] Its weight in each of tierLayers().
 * @property {number} x
 * @property {number} width
 * @typedef {BoxParts & Amount} Box
 */

class Boxes {
  /**
   * @param {Chosen} chosen
   * @param {Tree} tree The graph's own, or one that skips some of its nodes.
   * @param {boolean} isInverted
   */
  constructor(chosen, tree, isInverted) {
    this.chosen = chosen;
    this.tree = tree;
    this.isInverted = isInverted;
    this.total = tree === chosen.graph.tree ? chosen.total : totalAmounts(tree, chosen.self);
    this.amounts = isInverted ? chosen.self : this.total;
    /** @type {Box} */
    this.root = { ...Boxes.makeBox(0, null), ...amountAt(this.total, 0), nodes: [0], sources: [0] };
  }

  /**
   * @param {number} id
   * @param {?Box} parent
   * @returns {Box}
   */
  static makeBox(id, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return {
      function: id,
      parent,
      depth,
      nodes: [],
      sources: [],
      x: 0,
      width: 0,
      weight: 0,
      count: 0,
      off: 0,
    };
  }

  /**
   * The boxes from below the root down to this one.
   * @param {Box} box
   */
  static trailTo(box) {
    const trail = [];
    for (let step = box; step.parent; step = step.parent) trail.push(step);
    return trail.reverse();
  }

  /**
   * What a link calls the box.
   * @param {Box} box
   */
  static pathTo(box) {
    return Boxes.trailTo(box)
      .map((step) => step.function)
      .join('.');
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.parent ? this.chosen.profile.functions[box.function].name : 'all';
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const { tree, amounts } = this;
    /** @type {Map<number, Box>} */
    const found = new Map();
    /** @type {(node: number, source: number) => void} */
    const add = (node, source) => {
      if (!node || !amounts.count[source]) return;
      const id = this.chosen.graph.nodes.function[node];
      let child = found.get(id);
      if (!child) found.set(id, (child = Boxes.makeBox(id, box)));
      child.nodes.push(node);
      child.sources.push(source);
      addAmount(child, amounts, source);
    };
    if (!this.isInverted) {
      for (const node of box.nodes) tree.forChildren(node, (child) => add(child, child));
    } else if (box.parent) {
      box.nodes.forEach((node, index) => add(tree.caller[node], box.sources[index]));
    } else {
      for (let node = 1; node < tree.caller.length; node++) add(node, node);
    }
    return (box.children = [...found.values()].sort((a, b) => b.weight - a.weight));
  }

  /**
   * The samples that stopped in the box.
   * @param {Box} box
   */
  selfOf(box) {
    if (this.isInverted) return box.depth === 1 ? box : noAmount();
    return box.nodes.reduce((sum, node) => addAmount(sum, this.chosen.self, node), noAmount());
  }

  /** @param {Box} box */
  mixOf(box) {
    if (box.mix) return box.mix;
    const { weight, off } = this.amounts;
    const { profile, graph } = this.chosen;
    const mix = new Float64Array(profile.categories.length + 1);
    box.sources.forEach((source, index) => {
      mix[graph.nodes.category[box.nodes[index]]] += weight[source] - off[source];
    });
    mix[profile.categories.length] = box.off;
    return (box.mix = mix);
  }

  /**
   * The box that a path of functions leads to, or the last on the way that exists.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const id of path) {
      const child = this.childrenOf(box).find((each) => each.function === id);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * The box of a function on the heaviest stack that leads to it.
   * @param {number} id
   */
  findFunction(id) {
    const { function: ids } = this.chosen.graph.nodes;
    const { caller } = this.tree;
    const { weight } = this.amounts;
    // By node: the innermost node of the function on the way to it.
    const nearest = new Uint32Array(caller.length);
    let best = 0;
    for (let node = 1; node < caller.length; node++) {
      nearest[node] = ids[node] === id ? node : nearest[caller[node]];
      if (nearest[node] && (!best || weight[node] > weight[best])) best = node;
    }
    const path = [];
    const end = this.isInverted ? caller[nearest[best]] : 0;
    for (let node = best; node !== end; node = caller[node]) path.push(ids[node]);
    return this.find(this.isInverted ? path : path.reverse());
  }
}
