// A small job with one obvious hot spot: it ranks the words nearest to each of some misspellings.
'use strict';

/** @param {number} count @returns {string[]} */
function makeWords(count) {
  const words = [];
  let state = 1;
  while (words.length < count) {
    let word = '';
    do {
      state = (state * 48271) % 2147483647;
      word += String.fromCharCode(97 + (state % 26));
    } while (word.length < 4 || state % 5 !== 0);
    words.push(word);
  }
  return words;
}

/** @param {string} from @param {string} to @returns {number} */
function editDistance(from, to) {
  const row = new Array(to.length + 1);
  for (let j = 0; j <= to.length; j++) row[j] = j;
  for (let i = 1; i <= from.length; i++) {
    let diagonal = row[0];
    row[0] = i;
    for (let j = 1; j <= to.length; j++) {
      const replaced = diagonal + (from.charCodeAt(i - 1) === to.charCodeAt(j - 1) ? 0 : 1);
      diagonal = row[j];
      row[j] = Math.min(replaced, row[j] + 1, row[j - 1] + 1);
    }
  }
  return row[to.length];
}

/** @typedef {{word: string, distance: number}} Match */

/** @param {string} query @param {string[]} words @returns {Match[]} */
function scoreWords(query, words) {
  const matches = [];
  for (const word of words) matches.push({ word, distance: editDistance(query, word) });
  return matches;
}

/** @param {Match} a @param {Match} b @returns {number} */
function byDistance(a, b) {
  return a.distance - b.distance;
}

/** @param {string} query @param {string[]} words @returns {string} */
function suggest(query, words) {
  return scoreWords(query, words).sort(byDistance)[0].word;
}

function main() {
  const words = makeWords(20000);
  let count = 0;
  while (process.cpuUsage().user < 2e6) suggest(`${words[count++ % words.length]}x`, words);
  console.log(`Corrected ${count} words.`);
}

main();
