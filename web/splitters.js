// The lines between panes, which are dragged or moved with the arrow keys.

const SPLITTER_STEP = 24;
const SMALLEST_PANE = 16;

/**
 * A splitter sizes the pane before it, or with `data-after` the one after it.
 * @param {HTMLElement} splitter
 */
function listenToSplitter(splitter) {
  const isUpright = splitter.ariaOrientation === 'vertical';
  const sign = 'after' in splitter.dataset ? -1 : 1;
  const pane = /** @type {HTMLElement} */ (
    sign > 0 ? splitter.previousElementSibling : splitter.nextElementSibling
  );
  const measure = () => (isUpright ? pane.offsetWidth : pane.offsetHeight);
  /** @param {number} size */
  const resize = (size) => {
    const most = (isUpright ? innerWidth : innerHeight) * 0.8;
    const pixels = `${Math.min(Math.max(size, SMALLEST_PANE), most)}px`;
    pane.style.flex = `0 1 ${pixels}`;
    pane.style.maxWidth = pane.style.maxHeight = 'none';
  };
  splitter.onpointerdown = (down) => {
    const before = measure();
    down.preventDefault();
    splitter.setPointerCapture(down.pointerId);
    splitter.onpointermove = ({ clientX, clientY }) =>
      resize(before + sign * (isUpright ? clientX - down.clientX : clientY - down.clientY));
  };
  splitter.onlostpointercapture = () => (splitter.onpointermove = null);
  splitter.onkeydown = (event) => {
    const direction = (isUpright ? ['ArrowLeft', 'ArrowRight'] : ['ArrowUp', 'ArrowDown']).indexOf(
      event.key,
    );
    if (direction < 0) return;
    event.preventDefault();
    resize(measure() + sign * (direction ? SPLITTER_STEP : -SPLITTER_STEP));
  };
}
