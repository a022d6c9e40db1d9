// Tables whose rows the keyboard can reach. Tab stops at one row of each, and arrow keys move.

/**
 * Makes a row the one that Tab stops at.
 * @param {?HTMLElement} [row]
 */
function makeCurrent(row) {
  if (!row) return;
  row.parentElement?.querySelector('tr[tabindex="0"]')?.setAttribute('tabindex', '-1');
  row.tabIndex = 0;
}

/**
 * @param {() => void} onclick Which Enter also calls.
 * @param {HTMLElement[]} cells
 */
function activeRow(onclick, ...cells) {
  return Object.assign(element('tr', '', ...cells), { onclick, tabIndex: -1 });
}

/**
 * Where the focus goes when it enters a part of the page.
 * @param {string} id
 */
function focusInside(id) {
  /** @type {?HTMLElement} */ (byId(id).querySelector('[tabindex="0"]'))?.focus();
}

/**
 * Rebuilds a part of the page, which keeps the focus if it had it.
 * @param {string} id
 * @param {() => void} rebuild
 */
function keepingFocus(id, rebuild) {
  const hadFocus = byId(id).contains(document.activeElement);
  rebuild();
  if (hadFocus && !byId(id).contains(document.activeElement)) focusInside(id);
}

/**
 * @param {Amount} part
 * @param {number} whole
 */
function shareCell(part, whole) {
  const cell = element('td', 'number', part.count ? formatShare(part.weight, whole) : '');
  const share = (100 * part.weight) / whole;
  cell.style.background = `linear-gradient(to left, rgb(var(--heat) / 0.3) ${share}%, #0000 0)`;
  if (part.count) cell.title = formatCountOf(part.count, 'sample');
  return cell;
}

/** @param {Amount} amount */
function countCell({ count }) {
  return element('td', 'number faint', count ? formatCount(count) : '');
}

/**
 * A function's name, place and origin.
 * @param {Profile} profile
 * @param {number} id
 */
function describeFunction({ functions, origins }, id) {
  const { name, place, origin } = functions[id];
  const tag =
    origins[origin] === 'dependency' ? [' ', element('span', 'tag', origins[origin])] : [];
  return [name, element('span', 'faint', `  ${place}`), ...tag];
}

function listenToRows() {
  /** @type {Record<string, number>} */
  const steps = {
    ArrowUp: -1,
    ArrowDown: 1,
    PageUp: -10,
    PageDown: 10,
    Home: -Infinity,
    End: Infinity,
  };
  document.addEventListener('focusin', ({ target }) => {
    if (target instanceof HTMLTableRowElement) makeCurrent(target);
  });
  document.addEventListener('keydown', (event) => {
    const row = event.target;
    if (!(row instanceof HTMLTableRowElement) || event.altKey) return;
    if (event.key === 'Enter') {
      row.click();
    } else if (event.key in steps) {
      const rows = [...(row.closest('table')?.rows ?? [])].filter((each) =>
        each.hasAttribute('tabindex'),
      );
      rows[Math.min(Math.max(rows.indexOf(row) + steps[event.key], 0), rows.length - 1)].focus();
    } else {
      return;
    }
    event.preventDefault();
  });
}
