// The stacks with all of their frames, or with only those in a runtime's language.

/** @typedef {ReturnType<typeof makeGraph>} Graph */

/**
 * @param {Summary} summary
 * @param {Frames} frames
 * @param {{caller: Uint32Array, frame: Uint32Array}} links
 * @param {Uint32Array} sampleNodes
 * @param {Map<number, number>} placeholders By node, as samples number them.
 */
function makeGraph(summary, frames, { caller, frame }, sampleNodes, placeholders) {
  const count = caller.length;
  const ids = new Uint32Array(count);
  const category = new Uint8Array(count);
  for (let node = 0; node < count; node++) {
    ids[node] = frames.function[frame[node]];
    category[node] = frames.category[frame[node]];
  }
  for (const [node, number] of placeholders) {
    ids[node] = summary.placeholders[number - 1].function;
    category[node] = summary.placeholders[number - 1].category;
  }
  const tree = new Tree(caller);
  const isOutermost = tree.markOutermost(ids, summary.functions.length);
  const nodes = { count, caller, frame, function: ids, category, isOutermost };
  return { nodes, frames, tree, sampleNodes };
}

/**
 * @param {Summary} summary
 * @param {Frames} frames
 * @param {StoredNodes} nodes
 * @param {Samples} samples
 */
function graphOfAllFrames(summary, frames, nodes, samples) {
  return makeGraph(summary, frames, nodes, samples.node, new Map());
}

/**
 * Equal stacks are not merged here, since the views merge calls by their function.
 * @param {Summary} summary
 * @param {Frames} frames
 * @param {StoredNodes} nodes
 * @param {Samples} samples
 */
function graphOfLanguageFrames(summary, frames, nodes, samples) {
  const room = nodes.count + samples.count;
  const [caller, frame] = [new Uint32Array(room), new Uint32Array(room)];
  const nearestShown = new Uint32Array(nodes.count);
  let count = 1;
  for (let node = 1; node < nodes.count; node++) {
    nearestShown[node] = nearestShown[nodes.caller[node]];
    if (!nodes.isShown[node]) continue;
    caller[count] = nearestShown[node];
    frame[count] = nodes.frame[node];
    nearestShown[node] = count++;
  }
  const sampleNodes = new Uint32Array(samples.count);
  /** @type {Map<number, number>} */
  const placeholders = new Map();
  /** @type {Map<number, number>[]} */
  const byCaller = summary.placeholders.map(() => new Map());
  for (let i = 0; i < samples.count; i++) {
    const [node, number] = [nearestShown[samples.node[i]], samples.placeholder[i]];
    sampleNodes[i] = number ? (byCaller[number - 1].get(node) ?? count) : node;
    if (sampleNodes[i] !== count) continue;
    byCaller[number - 1].set(node, count);
    placeholders.set(count, number);
    caller[count++] = node;
  }
  const links = { caller: caller.subarray(0, count), frame: frame.subarray(0, count) };
  return makeGraph(summary, frames, links, sampleNodes, placeholders);
}
