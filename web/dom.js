// Building the page. Text only ever goes in as text nodes.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} colour */
function swatch(colour) {
  const made = element('span', 'swatch');
  made.style.background = colour;
  return made;
}

/**
 * @param {[className: string, title: Node | string][]} columns
 * @param {HTMLElement[]} rows
 */
function table(columns, rows) {
  const titles = columns.map(([className, title]) => element('th', className, title));
  const body = element('tbody', '');
  for (const row of rows) body.append(row);
  return element('table', '', element('thead', '', element('tr', '', ...titles)), body);
}

/** @param {string} name A custom property in page.css. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * Clears a canvas, and makes its units CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = 'middle';
  return { context, width, height };
}

/**
 * @param {number} x
 * @param {number} y
 * @param {(Node | string)[][]} lines
 */
function showTooltip(x, y, ...lines) {
  const tooltip = byId('tooltip');
  tooltip.replaceChildren(...lines.map((line) => element('div', '', ...line)));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${y + 24 + height < innerHeight ? y + 18 : y - height - 12}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}

/** @param {number} count */
function formatCount(count) {
  return Math.round(count).toLocaleString('en');
}

/**
 * Only the whole is 100%, and only nothing is 0%.
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  const shown = share > 0 && share < 99.99999 ? Math.min(Math.max(share, 0.1), 99.9) : share;
  return `${shown.toFixed(1)}%`;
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
