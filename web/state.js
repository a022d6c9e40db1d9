// All that the user has chosen. It lives in the URL's fragment, so a view can be linked to.

const DEFAULT_STATE = {
  tab: 'flame',
  search: '',
  from: 0, // nanoseconds
  to: 0, // or 0 for the end
  left: 0, // the ends of the timeline, likewise
  right: 0,
  threads: '', // ids with dots between, or empty for all
  cpu: '',
  inverted: false,
  frames: '', // language, folded or all, or empty for what the page opens with
  colours: 'tier', // of the timeline, or activity
  origin: '', // the only one that the table lists
  zoom: '', // the functions on the way to a box, with dots between
  sort: '-self',
  function: 0,
  code: 0, // or 0 for all of the function's
  inlined: false, // whether inlined calls are listed in place of machine code
  theme: '',
};

/** @typedef {typeof DEFAULT_STATE} State */
/** @typedef {(changes: Partial<State>) => void} Update */

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULT_STATE).map(([key, usual]) => {
    const text = given.get(key);
    if (text === null) return [key, usual];
    if (typeof usual === 'number') return [key, /^\d{1,18}$/.test(text) ? Number(text) : usual];
    return [key, typeof usual === 'boolean' ? text === 'true' : text];
  });
  const state = /** @type {State} */ (Object.fromEntries(entries));
  // Links from pages without language frames have no `frames`, and were folded unless they say so.
  if (given.get('folded') === 'false') state.frames ||= 'all';
  if (state.zoom || state.function) state.frames ||= 'folded';
  return state;
}

/**
 * @param {State} state
 * @param {boolean} isStep Whether the browser's Back button should undo it.
 */
function writeState(state, isStep) {
  const fragment = new URLSearchParams();
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(state))) {
    if (state[key] !== DEFAULT_STATE[key]) fragment.set(key, String(state[key]));
  }
  if (`${fragment}` === location.hash.slice(1)) return;
  history[isStep ? 'pushState' : 'replaceState'](null, '', `#${fragment}`);
}

/** @param {string} text */
function parseIds(text) {
  return text ? text.split('.').map(Number) : [];
}
