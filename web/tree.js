// The shape of the call tree, whatever is selected. Node 0 is the root, and callers come first.

class Tree {
  /** @param {Uint32Array} caller */
  constructor(caller) {
    this.caller = caller;
    this.firstChild = new Uint32Array(caller.length);
    this.nextSibling = new Uint32Array(caller.length);
    for (let node = caller.length - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[caller[node]];
      this.firstChild[caller[node]] = node;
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
    const open = new Uint32Array(keyCount);
    for (let node = this.firstChild[0]; node; ) {
      marks[node] = open[keys[node]]++ ? 0 : 1;
      let next = this.firstChild[node];
      for (; !next && node; node = this.caller[node]) {
        open[keys[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return marks;
  }
}

/**
 * The tree in which the user's own functions call each other directly. What they call at the end of
 * a stack stays.
 * @param {Profile} profile
 */
function foldRuntimeFrames({ nodes, functions }) {
  const caller = nodes.caller.slice();
  const nearestKept = new Uint32Array(nodes.count);
  for (let node = 1; node < nodes.count; node++) {
    const { isOwn, isMark } = functions[nodes.function[node]];
    nearestKept[node] = isOwn || isMark ? node : nearestKept[nodes.caller[node]];
    if (isOwn) caller[node] = nearestKept[nodes.caller[node]];
  }
  return new Tree(caller);
}
