// The large tables, as src/exports/page_tables.c writes them.

/**
 * @typedef {ReturnType<typeof readSamples>} Samples
 * @typedef {ReturnType<typeof readNodes>} StoredNodes
 * @typedef {ReturnType<typeof readFrames>} Frames
 */

/** @param {string} name */
function unpack(name) {
  const text = atob(byId(`data-${name}`).textContent ?? '');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream('gzip')));
}

/** Each method reads the next column. */
class Columns {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** @param {number} count */
  take(count) {
    const { bytes } = this;
    const values = new Uint32Array(count);
    let { at } = this;
    for (let i = 0; i < count; i++) {
      let bits = bytes[at] & 0x7f;
      for (let shift = 7; bytes[at++] & 0x80; shift += 7) bits |= (bytes[at] & 0x7f) << shift;
      values[i] = bits;
    }
    this.at = at;
    return values;
  }

  plain() {
    return this.take(this.take(1)[0]);
  }

  signed() {
    const values = this.plain();
    for (let i = 0; i < values.length; i++) values[i] = (values[i] >>> 1) ^ -(values[i] & 1);
    return values;
  }

  differences() {
    const values = this.signed();
    for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
    return values;
  }
}

/** @param {string} name */
async function openTable(name) {
  return new Columns(new Uint8Array(await unpack(name).arrayBuffer()));
}

/** @param {Columns} columns */
function readSamples(columns) {
  const ticks = columns.differences();
  const threadAndState = columns.plain();
  const node = columns.plain(); // at first, how many nodes each adds
  const oldNodes = columns.plain();
  for (let i = 0, last = 0, old = 0; i < node.length; i++)
    node[i] = node[i] ? (last += node[i]) : oldNodes[old++];
  return {
    count: ticks.length,
    ticks,
    threadAndState,
    node,
    placeholder: columns.plain(),
    activity: columns.plain(),
    origin: columns.plain(),
    repeats: columns.plain(),
    weight: new Float32Array(columns.differences().buffer),
  };
}

/** @param {Columns} columns */
function readLocations(columns) {
  return {
    function: columns.differences(),
    file: columns.differences(),
    line: columns.differences(),
    caller: columns.differences(),
  };
}

/** @param {Columns} columns */
function readNodes(columns) {
  const starts = columns.plain(); // by frame: at first, how many it calls
  const [branches, choices, newCallees] = [columns.plain(), columns.plain(), columns.plain()];
  for (let frame = 0, start = 0; frame < starts.length; frame++) {
    const count = starts[frame];
    starts[frame] = start;
    start += count;
  }
  const count = choices.length + 1;
  const callees = new Uint32Array(newCallees.length);
  const [caller, frame] = [new Uint32Array(count), new Uint32Array(count)];
  const isShown = new Uint8Array(count);
  for (let node = 1, branch = 0, known = 0, unused = 1; node < count; node++) {
    const choice = choices[node - 1];
    caller[node] = choice & 1 ? branches[branch++] : node - 1;
    const place = starts[frame[caller[node]]] + (choice >>> 1);
    if (!callees[place]) {
      const callee = newCallees[known++];
      callees[place] = callee > 1 ? callee : (unused++ << 1) | callee;
    }
    frame[node] = callees[place] >>> 1;
    isShown[node] = callees[place] & 1;
  }
  return { count, caller, frame, isShown };
}

/**
 * @param {Columns} columns
 * @param {CodeInfo[]} codes
 * @param {Uint32Array} functionsByLocation
 */
function readFrames(columns, codes, functionsByLocation) {
  const ids = columns.plain(); // at first, only those of marks
  const [code, offset] = [columns.differences(), columns.differences()];
  const sampledOffset = columns.signed();
  const location = columns.differences();
  const isInnermost = columns.plain(); // at first, with the flag of an inlined call
  const category = new Uint8Array(ids.length);
  for (let frame = 0; frame < ids.length; frame++) {
    const host = codes[code[frame]];
    ids[frame] ||= isInnermost[frame] & 2 ? functionsByLocation[location[frame]] : host.function;
    sampledOffset[frame] += offset[frame];
    isInnermost[frame] &= 1;
    category[frame] = host.category;
  }
  return { function: ids, code, offset, sampledOffset, location, category, isInnermost };
}
