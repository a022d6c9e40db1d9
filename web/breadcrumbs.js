// The way from all samples down to the box that is zoomed into.

const LAST_CRUMBS = 5;
const LONGEST_CRUMB = 30;

/**
 * @param {Boxes} boxes
 * @param {Box} zoomed
 * @param {Update} update
 */
function showBreadcrumbs(boxes, zoomed, update) {
  const trail = Boxes.trailTo(zoomed);
  /** @param {Box} box */
  const crumb = (box) => {
    const name = boxes.nameOf(box);
    const title = `${name}: ${formatShare(box.weight, boxes.root.weight)} of the selection`;
    return button(title, () => update({ zoom: Boxes.pathTo(box) }), shorten(name, LONGEST_CRUMB));
  };
  const early = trail.length > LAST_CRUMBS + 1 ? trail.slice(0, -LAST_CRUMBS) : [];
  const unfold = () => {
    const crumbs = early.map(crumb);
    for (const each of crumbs) more.before(each);
    more.remove();
    crumbs[0].focus();
  };
  const more = button('Show them all', unfold, `${formatCount(early.length)} more`);
  const late = trail.slice(early.length).map(crumb);
  byId('crumbs').replaceChildren(crumb(boxes.root), ...(early.length ? [more] : []), ...late);
}
