// The profile, as src/exports/page_tables.c and page_code.c write it. Times are in nanoseconds.

/**
 * @typedef {{name: string, place: string, file: number, line: number, isOwn: boolean,
 *   isMark: boolean}} FunctionInfo
 * @typedef {{function: number, tier: string, category: number, address: string, size: number,
 *   time: ?number}} CodeInfo
 * @typedef {{samples: number, named: number, complete: number, truncated: number, broken: number,
 *   lost: number, headline: string, findings: {text: string, isMinor: boolean}[]}} Health
 * @typedef {{command: string, unwind: string, event: string, isTime: boolean, hasOffCpu: boolean,
 *   frequency: number, date: number, start: number, duration: number, tick: number,
 *   categories: {name: string, colour: string}[], health: Health,
 *   threads: {name: string, tid: number, pid: number}[], functions: FunctionInfo[],
 *   codes: CodeInfo[]}} Summary
 * @typedef {[offset: number, text: string, location: number, target?: number]} Instruction
 * @typedef {{path: string, state: string, lines: Record<number, string>}} Source
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 * @typedef {Awaited<ReturnType<typeof loadCode>>} CodeStore
 */

/** @param {string} name */
function unpack(name) {
  const text = atob(byId(`data-${name}`).textContent ?? '');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream('gzip')));
}

/** @param {Uint8Array} bytes */
function countNumbers(bytes) {
  let count = bytes.length;
  for (let i = 0; i < bytes.length; i++) count -= bytes[i] >> 7;
  return count;
}

/**
 * @param {Uint32Array[]} columns
 * @param {Uint8Array} bytes
 */
function fillColumns(columns, bytes) {
  const above = new Int32Array(columns.length);
  for (let row = 0, at = 0; at < bytes.length; row++) {
    for (let column = 0; column < columns.length; column++) {
      let bits = bytes[at] & 0x7f;
      for (let shift = 7; bytes[at++] & 0x80; shift += 7) bits |= (bytes[at] & 0x7f) << shift;
      columns[column][row] = above[column] += (bits >>> 1) ^ -(bits & 1);
    }
  }
}

/**
 * @param {Uint32Array} values
 * @param {Uint32Array} rows
 */
function pick(values, rows) {
  const picked = new Uint32Array(rows.length);
  for (let i = 0; i < rows.length; i++) picked[i] = values[rows[i]];
  return picked;
}

/**
 * @template {string} Column
 * @param {string} name
 * @param {Column[]} columns
 */
async function loadTable(name, columns) {
  const bytes = new Uint8Array(await unpack(name).arrayBuffer());
  const count = countNumbers(bytes) / columns.length;
  const values = columns.map(() => new Uint32Array(count));
  fillColumns(values, bytes);
  const loaded = Object.fromEntries(columns.map((column, index) => [column, values[index]]));
  return { .../** @type {Record<Column, Uint32Array>} */ (loaded), count };
}

async function loadProfile() {
  const [summary, samples, nodes, frames, locations] = await Promise.all([
    /** @type {Promise<Summary>} */ (unpack('summary').json()),
    loadTable('samples', ['ticks', 'threadAndState', 'node', 'repeats', 'weightBits']),
    loadTable('nodes', ['caller', 'frame']),
    loadTable('frames', ['function', 'code', 'offset', 'location', 'category', 'isInnermost']),
    loadTable('locations', ['function', 'file', 'line', 'caller']),
  ]);
  for (const named of [...summary.functions, ...summary.threads]) {
    named.name = printable(named.name);
  }
  return {
    ...summary,
    samples: { ...samples, weight: new Float32Array(samples.weightBits.buffer) },
    nodes: {
      ...nodes,
      function: pick(frames.function, nodes.frame),
      category: pick(frames.category, nodes.frame),
    },
    frames,
    locations,
  };
}

async function loadCode() {
  const [listings, sources] = await Promise.all([
    unpack('listings').text(),
    /** @type {Promise<Record<number, Source>>} */ (unpack('sources').json()),
  ]);
  return {
    sources,
    /**
     * @param {number} code
     * @returns {Instruction[] | string} The latter says why there are none.
     */
    listingOf(code) {
      const start = listings.indexOf(`\n${code} `) + `\n${code} `.length;
      return JSON.parse(listings.slice(start, listings.indexOf('\n', start)));
    },
  };
}

/**
 * @param {Profile} profile
 * @param {number} weight
 */
function formatWeight(profile, weight) {
  return profile.isTime ? formatTime(weight) : formatCount(weight);
}
