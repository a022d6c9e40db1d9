// The profile, as src/exports/page_*.c write it. Times are in nanoseconds.

/**
 * @typedef {{name: string, place: string, file: number, line: number, isLanguage: boolean,
 *   isMark: boolean, origin: number}} FunctionInfo
 * @typedef {{function: number, tier: string, category: number, address: string, size: number,
 *   time: ?number}} CodeInfo
 * @typedef {{samples: number, named: number, complete: number, truncated: number, broken: number,
 *   lost: number, headline: string, findings: {text: string, isMinor: boolean}[]}} Health
 * @typedef {{command: string, unwind: string, event: string, isTime: boolean, hasOffCpu: boolean,
 *   isBytes: boolean, isFromRuntime: boolean,
 *   frequency: number, date: number, start: number, duration: number, tick: number,
 *   categories: {name: string, colour: string}[], health: Health,
 *   threads: {name: string, tid: number, pid: number}[], activities: string[], origins: string[],
 *   hasLanguage: boolean, opensWithLanguage: boolean, functions: FunctionInfo[],
 *   codes: CodeInfo[], placeholders: {function: number, category: number}[]}} Summary
 * @typedef {{code: number, samples: number, from: number, until: number, isAnnounced: boolean,
 *   wasLeft: boolean, inlined: number}} Compilation
 * @typedef {{findings: {function: number, cost: number, text: string}[],
 *   compilations: Compilation[], deoptimizations: {time: number, code: number, file: number,
 *   line: number, reason: string, text: string}[],
 *   pauses: {time: number, duration: number, kind: string, function: number}[]}} Jit
 * @typedef {[offset: number, text: string, location: number, target?: number]} Instruction
 * @typedef {{path: string, state: string, lines: Record<number, string>}} Source
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 * @typedef {Awaited<ReturnType<typeof loadCode>>} CodeStore
 */

/**
 * @template Value
 * @param {() => Value} make
 */
function once(make) {
  /** @type {Value | undefined} */
  let value;
  return () => (value ??= make());
}

async function loadProfile() {
  const [summary, jit, samples, locations, frameColumns, nodes] = await Promise.all([
    /** @type {Promise<Summary>} */ (unpack('summary').json()),
    /** @type {Promise<Jit>} */ (unpack('jit').json()),
    openTable('samples').then(readSamples),
    openTable('locations').then(readLocations),
    openTable('frames'),
    openTable('nodes').then(readNodes),
  ]);
  for (const named of [...summary.functions, ...summary.threads]) {
    named.name = printable(named.name);
  }
  for (const each of summary.functions) each.place = printable(each.place);
  const frames = readFrames(frameColumns, summary.codes, locations.function);
  const all = once(() => graphOfAllFrames(summary, frames, nodes, samples));
  const language = once(() => graphOfLanguageFrames(summary, frames, nodes, samples));
  return {
    ...summary,
    jit,
    samples,
    locations,
    get all() {
      return all();
    },
    get language() {
      return summary.hasLanguage ? language() : all();
    },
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
