// Finding functions by a regular expression, or by plain text, in their names and places.

class Search {
  /**
   * @param {Chosen} chosen
   * @param {string} text
   */
  constructor(chosen, text) {
    const wanted = text.toLowerCase();
    const pattern = Search.compile(text);
    /** @type {(name: string, place: string) => unknown} */
    const isMatch = (name, place) =>
      `${name} ${place}`.toLowerCase().includes(wanted) ||
      pattern?.test(name) ||
      pattern?.test(place);
    const { weight } = chosen.functionTotal;
    this.chosen = chosen;
    this.text = text;
    /** By function. */
    this.marks = Uint8Array.from(chosen.profile.functions, ({ name, place }, id) =>
      weight[id] && isMatch(name, place) ? 1 : 0,
    );
    this.ids = [...this.marks.keys()]
      .filter((id) => this.marks[id])
      .sort((a, b) => weight[b] - weight[a]);
    this.time = chosen.timeThrough(this.marks);
    this.current = -1;
  }

  /** @param {string} text */
  static compile(text) {
    try {
      return new RegExp(text, 'i');
    } catch {
      return null; // as while `operator[]` is being typed
    }
  }

  /**
   * Goes to the next or the previous function that matches, from the hottest down.
   * @param {number} direction
   */
  step(direction) {
    const { length } = this.ids;
    this.current = (Math.max(this.current, direction > 0 ? -1 : 0) + direction + length) % length;
    return this.ids[this.current];
  }

  describe() {
    if (!this.ids.length) return 'No function matches';
    const position = this.current < 0 ? '' : `${this.current + 1} of `;
    const share = formatShare(this.time, this.chosen.whole);
    return `${share} of the selection, in ${position}${formatCountOf(this.ids.length, 'function')}`;
  }
}
