// The profile, as src/exports/page_tables.c and page_code.c write it. Times are in nanoseconds.

/**
 * @typedef {{name: string, place: string, file: number, line: number, isLanguage: boolean,
 *   isMark: boolean, origin: number}} FunctionInfo
 * @typedef {{function: number, tier: string, category: number, address: string, size: number,
 *   time: ?number}} CodeInfo
 * @typedef {{samples: number, named: number, complete: number, truncated: number, broken: number,
 *   lost: number, headline: string, findings: {text: string, isMinor: boolean}[]}} Health
 * @typedef {{command: string, unwind: string, event: string, isTime: boolean, hasOffCpu: boolean,
 *   frequency: number, date: number, start: number, duration: number, tick: number,
 *   categories: {name: string, colour: string}[], health: Health,
 *   threads: {name: string, tid: number, pid: number}[], activities: string[], origins: string[],
 *   hasLanguage: boolean, opensWithLanguage: boolean, functions: FunctionInfo[],
 *   codes: CodeInfo[]}} Summary
 * @typedef {[offset: number, text: string, location: number, target?: number]} Instruction
 * @typedef {{path: string, state: string, lines: Record<number, string>}} Source
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 * @typedef {Awaited<ReturnType<typeof loadGraph>>} Graph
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
 * @template {string} Name
 * @param {string} name
 * @param {Name[]} columns
 */
async function loadTable(name, columns) {
  const bytes = new Uint8Array(await unpack(name).arrayBuffer());
  const count = countNumbers(bytes) / columns.length;
  const values = columns.map(() => new Uint32Array(count));
  fillColumns(values, bytes);
  const loaded = Object.fromEntries(columns.map((column, index) => [column, values[index]]));
  return { .../** @type {Record<Name, Uint32Array>} */ (loaded), count };
}

/**
 * The stacks with all of their frames, or with those in a runtime's language.
 * @param {'all' | 'language'} kind
 * @param {Summary} summary
 * @param {Uint32Array} sampleNodes
 */
async function loadGraph(kind, { functions, codes }, sampleNodes) {
  const [nodes, frames] = await Promise.all([
    loadTable(`${kind}-nodes`, ['caller', 'frame']),
    loadTable(`${kind}-frames`, [
      'function',
      'code',
      'offset',
      'sampledOffset',
      'location',
      'category',
      'isInnermost',
    ]),
  ]);
  // An inlined call runs in its host's tier.
  const tiers = frames.code.map((code, id) => (code ? codes[code].category : frames.category[id]));
  const nodeFunctions = pick(frames.function, nodes.frame);
  const tree = new Tree(nodes.caller);
  return {
    nodes: {
      ...nodes,
      function: nodeFunctions,
      category: pick(frames.category, nodes.frame),
      tier: pick(tiers, nodes.frame),
      isOutermost: tree.markOutermost(nodeFunctions, functions.length),
    },
    frames,
    tree,
    sampleNodes,
  };
}

async function loadProfile() {
  const [summary, samples, locations] = await Promise.all([
    /** @type {Promise<Summary>} */ (unpack('summary').json()),
    loadTable('samples', [
      'ticks',
      'threadAndState',
      'node',
      'languageNode',
      'activity',
      'origin',
      'repeats',
      'weightBits',
    ]),
    loadTable('locations', ['function', 'file', 'line', 'caller']),
  ]);
  for (const named of [...summary.functions, ...summary.threads]) {
    named.name = printable(named.name);
  }
  for (const each of summary.functions) each.place = printable(each.place);
  const all = await loadGraph('all', summary, samples.node);
  return {
    ...summary,
    samples: { ...samples, weight: new Float32Array(samples.weightBits.buffer) },
    locations,
    all,
    language: summary.hasLanguage
      ? await loadGraph('language', summary, samples.languageNode)
      : all,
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
