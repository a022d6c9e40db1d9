// Where one function's time lies: by compilation, by source line and by instruction. Its code is
// every compilation that holds it, as itself or inlined, and is counted as `annotate` counts it.

/**
 * @typedef {object} Heat
 * @property {Amount} self The samples that stopped here,
 * @property {Amount} inlined in a call that was inlined here,
 * @property {Amount} calls and below a call that was made here.
 * @property {Map<number, Amount>} callees The last, by function.
 * @property {number} addressed How many samples had this instruction's own address.
 */

/** @returns {Heat} */
function noHeat() {
  return {
    self: noAmount(),
    inlined: noAmount(),
    calls: noAmount(),
    callees: new Map(),
    addressed: 0,
  };
}

/**
 * How much a row deserves a look. Time below a call counts for less, since it is spent elsewhere.
 * @param {Heat} heat
 */
function warmth({ self, inlined, calls }) {
  return self.weight + inlined.weight + calls.weight / 10;
}

class FunctionHeat {
  /**
   * @param {Chosen} chosen With all frames.
   * @param {number} id
   */
  constructor(chosen, id) {
    const { frames, nodes } = chosen.graph;
    this.chosen = chosen;
    this.profile = chosen.profile;
    this.id = id;
    const holds = new Uint8Array(this.profile.codes.length);
    frames.function.forEach((each, frame) => (holds[frames.code[frame]] |= Number(each === id)));
    const isInside = frames.code.map((code, frame) => holds[code] & frames.isInnermost[frame]);
    /** One node for each stack frame of that code, */
    this.nodes = chosen.nodesWhere((node) => isInside[nodes.frame[node]]);
    /** and those that they call. */
    this.called = chosen.nodesWhere((node) => isInside[nodes.frame[nodes.caller[node]]]);
    /** What the shares of its lines and instructions are shares of. */
    this.whole = chosen.selvesBy(this.nodes, () => 0).get(0) ?? noAmount();
  }

  /** @param {number} node */
  codeOf(node) {
    const { frames, nodes } = this.chosen.graph;
    return frames.code[nodes.frame[node]];
  }

  /** The compilations, with those first in which the function itself had the most samples. */
  byCode() {
    const { chosen } = this;
    /** @param {number} node */
    const keyOf = (node) => this.codeOf(node);
    const selves = chosen.selvesBy(this.nodes, keyOf);
    const own = chosen.nodesWhere((node) => chosen.graph.nodes.function[node] === this.id);
    const [ownSelves, ownTotals] = [chosen.selvesBy(own, keyOf), chosen.totalsBy(own, keyOf)];
    const versions = [...chosen.totalsBy(this.nodes, keyOf)].map(([code, total]) => ({
      code,
      total,
      self: selves.get(code) ?? noAmount(),
      ownSelf: ownSelves.get(code) ?? noAmount(),
      ownTotal: ownTotals.get(code) ?? noAmount(),
    }));
    return versions.sort(
      (a, b) => b.ownSelf.weight - a.ownSelf.weight || b.ownTotal.weight - a.ownTotal.weight,
    );
  }

  /**
   * The function's line at a location, which may be in an inlined call, as "file:line".
   * @param {number} location
   */
  lineOf(location) {
    const { locations } = this.profile;
    while (location && locations.function[location] !== this.id)
      location = locations.caller[location];
    return locations.line[location]
      ? `${locations.file[location]}:${locations.line[location]}`
      : '';
  }

  /**
   * The nodes that share a node's stack frame: itself, and the calls that it was inlined into.
   * @param {number} node
   */
  inlineChain(node) {
    const { frames, nodes } = this.chosen.graph;
    const chain = [node];
    while (!frames.isInnermost[nodes.frame[(node = nodes.caller[node])]]) chain.push(node);
    return chain;
  }

  /**
   * @param {number} code Or 0 for all.
   * @returns {Map<string, Heat>} By lineOf().
   */
  byLine(code) {
    const { chosen } = this;
    const { frames, nodes } = chosen.graph;
    /** @type {Map<number, string>} */
    const lines = new Map();
    for (const node of this.nodes) {
      if (code && this.codeOf(node) !== code) continue;
      const own = this.inlineChain(node).find((each) => nodes.function[each] === this.id);
      if (own) lines.set(node, this.lineOf(frames.location[nodes.frame[own]]));
    }
    /** @param {number} node */
    const lineAt = (node) => lines.get(node) ?? '';
    const inside = [...lines.keys()];
    const parts = {
      self: chosen.selvesBy(
        inside.filter((node) => nodes.function[node] === this.id),
        lineAt,
      ),
      inlined: chosen.selvesBy(
        inside.filter((node) => nodes.function[node] !== this.id),
        lineAt,
      ),
      calls: chosen.totalsBy(
        this.called.filter((node) => lines.has(nodes.caller[node])),
        (node) => lineAt(nodes.caller[node]),
      ),
    };
    const heats = new Map();
    for (const [part, sums] of Object.entries(parts)) {
      for (const [line, amount] of sums)
        heats.set(line, { ...(heats.get(line) ?? noHeat()), [part]: amount });
    }
    return heats;
  }

  /**
   * @param {number} code
   * @param {Instruction[]} instructions
   */
  byInstruction(code, instructions) {
    const { chosen } = this;
    const { frames, nodes } = chosen.graph;
    /** @param {number} node */
    const indexOf = (node, offsets = frames.offset) => {
      let [first, end] = [0, instructions.length];
      while (end - first > 1) {
        const middle = (first + end) >> 1;
        if (instructions[middle][0] <= offsets[nodes.frame[node]]) first = middle;
        else end = middle;
      }
      return first;
    };
    const heats = instructions.map(noHeat);
    const inside = this.nodes.filter((node) => this.codeOf(node) === code);
    for (const [index, amount] of chosen.selvesBy(inside, indexOf)) heats[index].self = amount;
    for (const node of inside)
      heats[indexOf(node, frames.sampledOffset)].addressed += chosen.self.count[node];
    const called = this.called.filter((node) => this.codeOf(nodes.caller[node]) === code);
    for (const [index, amount] of chosen.totalsBy(called, (node) => indexOf(nodes.caller[node]))) {
      heats[index].calls = amount;
    }
    const { length } = instructions;
    const pairs = chosen.totalsBy(
      called,
      (node) => nodes.function[node] * length + indexOf(nodes.caller[node]),
    );
    for (const [pair, amount] of pairs)
      heats[pair % length].callees.set(Math.floor(pair / length), amount);
    return heats;
  }

  /**
   * The calls that a compilation inlined, as a tree in depth-first order.
   * @param {number} code
   * @param {Instruction[]} instructions
   */
  inlinedCalls(code, instructions) {
    const { locations } = this.profile;
    const { frames, nodes } = this.chosen.graph;
    /** @typedef {{function: number, line: number, level: number, size: number, amount: Amount,
     *   children: Map<string, InlinedCall>}} InlinedCall */
    /** @type {(id: number, line: number, level: number) => InlinedCall} */
    const make = (id, line, level) => ({
      function: id,
      line,
      level,
      size: 0,
      amount: noAmount(),
      children: new Map(),
    });
    const root = make(0, 0, -1);
    /** @param {number} location */
    const callsTo = (location) => {
      const chain = [];
      for (; locations.caller[location]; location = locations.caller[location])
        chain.push(location);
      let call = root;
      return chain.reverse().map((each, level) => {
        const [id, line] = [locations.function[each], locations.line[locations.caller[each]]];
        const child = call.children.get(`${id}:${line}`) ?? make(id, line, level);
        call.children.set(`${id}:${line}`, child);
        return (call = child);
      });
    };
    for (const [, , location] of instructions) for (const call of callsTo(location)) call.size++;
    for (const node of this.nodes.filter((each) => this.codeOf(each) === code)) {
      for (const call of callsTo(frames.location[nodes.frame[node]]))
        addAmount(call.amount, this.chosen.self, node);
    }
    const found = [];
    for (let waiting = [root], call; (call = waiting.pop());) {
      found.push(call);
      waiting.push(
        ...[...call.children.values()].sort(
          (a, b) => a.amount.weight - b.amount.weight || a.size - b.size,
        ),
      );
    }
    return found.slice(1);
  }
}
