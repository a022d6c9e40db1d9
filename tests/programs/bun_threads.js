// Bun compiles on some threads and writes its dump on another, and a busy machine delays them all.
'use strict';
const { readdirSync, readFileSync } = require('fs');

function isBusy(thread) {
  try {
    return /\) [RD] /.test(readFileSync(`/proc/self/task/${thread}/stat`, 'latin1'));
  } catch {
    return false; // it has ended
  }
}

module.exports = function waitForOtherThreads() {
  const others = () => readdirSync('/proc/self/task').filter((id) => Number(id) !== process.pid);
  while (others().some(isBusy)) require('bun').sleepSync(5);
};
