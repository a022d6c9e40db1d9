// The names and colours that time is split by: tiers, or activities. Time off the CPU comes last.

/** @typedef {{name: string, colour: string}} Layer */

const OFF_CPU_LAYER = { name: 'Off the CPU', colour: '#dde0e5' };
/** @type {Record<string, string>} */
const ACTIVITY_COLOURS = {
  program: '#4fb8a8',
  'garbage collection': '#ee8593',
  compiler: '#dfb34f',
  runtime: '#a3bbe8',
  kernel: '#c9a7e8',
};

/** @type {Record<string, string>} */
const ORIGIN_TITLES = {
  own: 'own code',
  dependency: 'dependencies',
  runtime: 'runtime',
  system: 'system',
};

/**
 * @param {Profile} profile
 * @returns {Layer[]}
 */
function tierLayers({ categories }) {
  return [...categories, OFF_CPU_LAYER];
}

/**
 * @param {Profile} profile
 * @returns {Layer[]}
 */
function activityLayers({ activities }) {
  return [...activities.map((name) => ({ name, colour: ACTIVITY_COLOURS[name] })), OFF_CPU_LAYER];
}

/**
 * A line for each layer that has weight, the largest first.
 * @param {Layer[]} layers
 * @param {Float64Array} weights
 */
function describeLayers(layers, weights) {
  const whole = weights.reduce((a, b) => a + b, 0);
  return largestFirst(weights).map(([layer, weight]) => [
    swatch(layers[layer].colour),
    layers[layer].name,
    element('span', 'faint', ` ${formatShare(weight, whole)}`),
  ]);
}

/**
 * Says where the selection's time goes.
 * @param {State} state
 * @param {Chosen} chosen
 */
function showShares(state, chosen) {
  const { profile } = chosen;
  /** @type {(id: string, lines: (Node | string)[][]) => void} */
  const fill = (id, lines) =>
    byId(id).replaceChildren(...lines.map((line) => element('span', '', ...line)));
  fill('activities', describeLayers(activityLayers(profile), chosen.byActivity));
  fill('legend', describeLayers(tierLayers(profile), chosen.byTier));
  const origins = largestFirst(chosen.byOrigin);
  fill(
    'origins',
    origins.map(([origin, weight]) => [
      ORIGIN_TITLES[profile.origins[origin]],
      element('span', 'faint', ` ${formatShare(weight, chosen.whole)}`),
    ]),
  );
  byId('origins').hidden = !profile.hasLanguage;
  byId('by-activity').ariaPressed = String(state.colours === 'activity');
  byId('by-tier').ariaPressed = String(state.colours !== 'activity');
}
