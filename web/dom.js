// Building the page. Text only ever goes in as text nodes.

/** @typedef {[className: string, title: Node | string, meaning?: string]} Column */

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

/**
 * @param {string} title
 * @param {() => void} onclick
 * @param {(Node | string)[]} children
 */
function button(title, onclick, ...children) {
  return Object.assign(element('button', '', ...children), { title, onclick });
}

/** @param {string} colour */
function swatch(colour) {
  const made = element('span', 'swatch');
  made.style.background = colour;
  return made;
}

/**
 * @param {Column[]} columns
 * @param {HTMLElement[]} rows
 */
function table(columns, rows) {
  const titles = columns.map(([className, title, meaning = '']) =>
    Object.assign(element('th', className, title), { title: meaning }),
  );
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
