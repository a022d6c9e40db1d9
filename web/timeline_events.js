// The timeline's strip of pauses and deoptimisations. A click on one opens its function.

const EVENTS_HEIGHT = 13;
const PAUSES_TOP = 8; // deoptimisations are above that
const EVENT_REACH = 5; // pixels

/** @typedef {{time: number, duration: number, function: number, code: number, text: string}} Mark */

class TimelineEvents {
  /**
   * @param {Profile} profile
   * @param {(time: number) => number} xOf
   */
  constructor(profile, xOf) {
    this.profile = profile;
    this.xOf = xOf;
    const { deoptimizations, pauses } = profile.jit;
    /** @type {Mark[]} */
    this.deoptimizations = deoptimizations.map(({ time, code, text }) => ({
      time,
      duration: 0,
      function: profile.codes[code].function,
      code,
      text: `Deoptimised: ${text}`,
    }));
    /** @type {Mark[]} */
    this.pauses = pauses.map((pause) => ({
      ...pause,
      code: 0,
      text: `Paused for ${formatTime(pause.duration)}: ${pause.kind}`,
    }));
    this.height = deoptimizations.length || pauses.length ? EVENTS_HEIGHT : 0;
  }

  /**
   * The nearest first.
   * @param {number} x
   * @param {number} y From the top of the strip.
   */
  at(x, y) {
    if (y < -2 || y >= this.height) return [];
    /** @param {Mark} mark */
    const distance = ({ time, duration }) =>
      Math.max(this.xOf(time) - x, x - this.xOf(time + duration), 0);
    /** @param {Mark[]} marks */
    const near = (marks) =>
      marks
        .filter((mark) => distance(mark) <= EVENT_REACH)
        .sort((a, b) => distance(a) - distance(b) || b.duration - a.duration);
    return near(y < PAUSES_TOP ? this.deoptimizations : this.pauses);
  }

  /**
   * @param {Mark[]} marks
   * @returns {(Node | string)[][]}
   */
  describe(marks) {
    const { functions, start } = this.profile;
    const lines = marks.slice(0, 6).map((mark) => [
      element('span', 'faint', `${formatTime(start + mark.time)}  `),
      element('b', '', mark.function ? `${functions[mark.function].name} ` : ''),
      printable(mark.text),
    ]);
    if (marks.length > lines.length) lines.push([`and ${marks.length - lines.length} more`]);
    return lines;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  draw(context, top) {
    context.fillStyle = themeColour('--pause');
    for (const { time, duration } of this.pauses) {
      const x = this.xOf(time);
      context.fillRect(x, top + PAUSES_TOP, Math.max(this.xOf(time + duration) - x, 1), 4);
    }
    context.fillStyle = themeColour('--deoptimised');
    for (const x of new Set(this.deoptimizations.map(({ time }) => this.xOf(time)))) {
      context.fill(new Path2D(`M${x - 4} ${top}h8l-4 ${PAUSES_TOP - 1}z`));
    }
  }
}
