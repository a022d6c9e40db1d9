// Numbers and names as the page prints them.

const COUNT_FORMAT = new Intl.NumberFormat('en');

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(Math.round(count));
}

/**
 * Only the whole is 100%, and only nothing is 0%.
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.05) return `${share.toFixed(Math.ceil(-Math.log10(share)))}%`;
  return `${(share < 99.99999 ? Math.min(share, 99.9) : share).toFixed(1)}%`;
}

/** @param {number} nanoseconds */
function formatTime(nanoseconds) {
  if (nanoseconds >= 1e9) return `${(nanoseconds / 1e9).toFixed(2)} s`;
  return `${(nanoseconds / 1e6).toFixed(nanoseconds < 1e7 ? 1 : 0)} ms`;
}

/**
 * Shows control characters, and those that would reorder the text around them.
 * @param {string} text
 */
function printable(text) {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/**
 * @param {Profile} profile
 * @param {number} weight
 */
function formatWeight(profile, weight) {
  if (profile.isBytes) return `${formatCount(weight / 1e6)} MB`;
  return profile.isTime ? formatTime(weight) : formatCount(weight);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {string} name */
function withoutPackages(name) {
  return name.replace(/^([a-z]\w*\.)+(?=[A-Z].*\.)/, '');
}

/**
 * A qualified name loses its packages first, then its class, and then its end.
 * @param {string} name
 * @param {number} room
 */
function shorten(name, room) {
  for (let rest; name.length > room && (rest = /^[\w$]+(?:\.|::)(?=[\w$<~]{3})(.*)/.exec(name));) {
    name = rest[1];
  }
  return name.length > room ? `${name.slice(0, room - 1)}…` : name;
}
