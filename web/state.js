// All that the user has chosen. It lives in the URL's fragment, so a view can be linked to.

const DEFAULT_STATE = {
  tab: 'flame',
  search: '',
  from: 0, // nanoseconds
  to: 0, // or 0 for the end
  threads: '', // ids with dots between, or empty for all
  cpu: '',
  inverted: false,
  folded: true,
  zoom: '', // the functions on the way to a box, likewise
  sort: '-self',
  function: 0,
  code: 0, // or 0 for the function's hottest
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
  return /** @type {State} */ (Object.fromEntries(entries));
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
