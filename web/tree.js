// The shape of the call tree, whatever is selected. Node 0 is the root, and callers come first.

class Tree {
  /** @param {Uint32Array} caller */
  constructor(caller) {
    const count = caller.length;
    this.caller = caller;
    /** The nodes in depth-first order, in which each is followed by all that lie below it. */
    this.order = new Uint32Array(count);
    /** By node: where it is in that order, and how many it heads, itself included. */
    this.position = new Uint32Array(count);
    this.size = new Uint32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) this.size[caller[node]] += this.size[node];
    const filled = new Uint32Array(count);
    for (let node = 1; node < count; node++) {
      this.position[node] = this.position[caller[node]] + 1 + filled[caller[node]];
      filled[caller[node]] += this.size[node];
      this.order[this.position[node]] = node;
    }
  }

  /** @param {number} node */
  endOf(node) {
    return this.position[node] + this.size[node];
  }

  /**
   * @param {number} node
   * @param {(child: number) => void} visit
   */
  forChildren(node, visit) {
    const end = this.endOf(node);
    for (let at = this.position[node] + 1; at < end; at += this.size[this.order[at]]) {
      visit(this.order[at]);
    }
  }

  /** @param {Float64Array} self */
  addUp(self) {
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) total[this.caller[node]] += total[node];
    return total;
  }

  /**
   * Marks each node that has no caller with the same key, so that recursion counts once.
   * @param {Uint32Array} keys By node.
   * @param {number} keyCount
   */
  markOutermost(keys, keyCount) {
    const marks = new Uint8Array(keys.length);
    const coveredUntil = new Uint32Array(keyCount);
    for (let at = 1; at < keys.length; at++) {
      const node = this.order[at];
      if (at < coveredUntil[keys[node]]) continue;
      marks[node] = 1;
      coveredUntil[keys[node]] = at + this.size[node];
    }
    return marks;
  }
}

/**
 * The tree in which language frames call each other directly. What they call at the end of a stack
 * stays.
 * @param {Profile} profile
 */
function foldRuntimeFrames({ all: { nodes }, functions }) {
  const caller = nodes.caller.slice();
  const nearestKept = new Uint32Array(nodes.count);
  for (let node = 1; node < nodes.count; node++) {
    const { isLanguage, isMark } = functions[nodes.function[node]];
    nearestKept[node] = isLanguage || isMark ? node : nearestKept[nodes.caller[node]];
    if (isLanguage) caller[node] = nearestKept[nodes.caller[node]];
  }
  return new Tree(caller);
}
