// What was recorded, and how far it can be trusted.

/** @param {Profile} profile */
function showHealth({ health, command, event, frequency, duration, unwind, date, isFromRuntime }) {
  const { samples, findings } = health;
  byId('command').textContent = byId('command').title = printable(command);
  byId('facts').textContent = byId('facts').title = [
    `${formatCount(samples)} samples of ${event}` +
      (frequency && !isFromRuntime ? ` at ${formatCount(frequency)} Hz` : ''),
    formatTime(duration),
    ...(health.headline ? [health.headline] : []),
    `${formatShare(health.named, samples)} named`,
    `${formatShare(health.complete, samples)} complete stacks`,
  ].join('  ·  ');

  const figures = [
    [formatShare(health.named, samples), 'of samples named'],
    [formatShare(health.complete, samples), 'of stacks complete'],
    [formatShare(health.truncated, samples), 'truncated by a limit'],
    [formatShare(health.broken, samples), 'broken'],
    [formatCount(health.lost), 'samples lost'],
  ].map(([value, meaning]) => element('div', '', element('b', '', value), meaning));
  const when = date ? ` on ${new Date(date).toLocaleString()}` : '';
  byId('health').append(
    ...(health.headline ? [element('p', '', `${health.headline}.`)] : []),
    element('div', 'figures', ...figures),
    ...findings.map(({ text, isMinor }) => element('p', isMinor ? '' : 'warning', printable(text))),
    element('p', 'faint', `Recorded${when}${isFromRuntime ? '' : `, and unwound by ${unwind}`}.`),
  );
  const warningCount = findings.filter((finding) => !finding.isMinor).length;
  byId('warnings').textContent = `${warningCount}`;
  byId('warnings').hidden = !warningCount;
}
