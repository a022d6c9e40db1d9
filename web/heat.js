// Where one function's time lies: by compilation, by source line and by instruction.

/** @typedef {{self: number, total: number}} Heat */

/**
 * @template Key
 * @param {Map<Key, Heat>} heats
 * @param {Key} key
 * @param {number} self
 * @param {number} total
 */
function addHeat(heats, key, self, total) {
  const before = heats.get(key) ?? { self: 0, total: 0 };
  heats.set(key, { self: before.self + self, total: before.total + total });
}

/**
 * Calls `visit` for each node that has a key and time, with whether a caller has the same key.
 * @param {Chosen} chosen
 * @param {(frame: number) => ?string} keyOf
 * @param {(node: number, frame: number, isOutermost: number) => void} visit
 */
function visitNodes({ profile: { nodes, frames }, tree, total }, keyOf, visit) {
  /** @type {Map<string, number>} */
  const numbers = new Map();
  const byFrame = frames.function.map((_, frame) => {
    const key = keyOf(frame);
    if (key !== null && !numbers.has(key)) numbers.set(key, numbers.size + 1);
    return key === null ? 0 : Number(numbers.get(key));
  });
  const keys = nodes.frame.map((frame) => byFrame[frame]);
  const isOutermost = tree.markOutermost(keys, numbers.size + 1);
  for (let node = 1; node < nodes.count; node++) {
    if (keys[node] && total[node]) visit(node, nodes.frame[node], isOutermost[node]);
  }
}

/**
 * The codes that hold the function, as itself or inlined, the hottest first.
 * @param {Chosen} chosen
 * @param {number} id
 */
function heatByCode(chosen, id) {
  const { frames } = chosen.profile;
  /** @type {Map<number, Heat>} */
  const heats = new Map();
  visitNodes(
    chosen,
    (frame) => (frames.function[frame] === id ? `${frames.code[frame]}` : null),
    (node, frame, isOutermost) =>
      addHeat(heats, frames.code[frame], chosen.self[node], isOutermost * chosen.total[node]),
  );
  return [...heats].sort(([, a], [, b]) => b.self - a.self || b.total - a.total);
}

/**
 * @param {Profile} profile
 * @param {number} location
 */
function lineKey({ locations }, location) {
  return locations.line[location] ? `${locations.file[location]}:${locations.line[location]}` : '';
}

/**
 * @param {Chosen} chosen
 * @param {number} id
 * @returns {Map<string, Heat>} By lineKey().
 */
function heatByLine(chosen, id) {
  const { frames } = chosen.profile;
  /** @param {number} frame */
  const keyOf = (frame) => lineKey(chosen.profile, frames.location[frame]);
  const heats = new Map();
  visitNodes(
    chosen,
    (frame) => (frames.function[frame] === id ? keyOf(frame) : null),
    (node, frame, isOutermost) =>
      addHeat(heats, keyOf(frame), chosen.self[node], isOutermost * chosen.total[node]),
  );
  return heats;
}

/**
 * @param {Chosen} chosen
 * @param {number} code
 * @returns {[number, Heat][]} In order of offset.
 */
function heatByOffset(chosen, code) {
  const { frames } = chosen.profile;
  const heats = new Map();
  visitNodes(
    chosen,
    (frame) =>
      frames.code[frame] === code && frames.isInnermost[frame] ? `${frames.offset[frame]}` : null,
    (node, frame, isOutermost) =>
      addHeat(heats, frames.offset[frame], chosen.self[node], isOutermost * chosen.total[node]),
  );
  return [...heats].sort(([a], [b]) => a - b);
}
