// callsHot > hot takes three parts of the time, and callsCold > cold one.
// Usage: node split.js SECONDS
'use strict';

// V8 inlines no function whose bytecode is large, so code that never runs keeps each in its frame.
const padding = `if (turns < 0) { ${'console.log(turns, turns + 1, turns * 2);'.repeat(40)} }`;

const source = `
function hot(turns) {
  let value = 3; ${padding}
  for (let i = 0; i < turns; i++) value = Math.imul(Math.imul(value, value) + i, value) | 1;
  return value;
}
function cold(turns) {
  let value = 3; ${padding}
  for (let i = 0; i < turns; i++) value = Math.imul(Math.imul(value, value) + i, value) | 1;
  return value;
}
function callsHot(turns) { ${padding} return hot(turns) + 1; }
function callsCold(turns) { ${padding} return cold(turns) + 1; }
function now() {
  const { user, system } = process.cpuUsage();
  return user + system;
}
// The shares are set by the clock, since V8 need not compile the two loops equally well.
// Each has its own account, so that one slow call is made up for later.
function drive(microseconds) {
  let hotTime = 0, coldTime = 0;
  for (let due = 0; 4 * due < microseconds; ) {
    due += 2000 + Math.random() * 2000;
    for (const start = now() - hotTime; (hotTime = now() - start) < 3 * due; ) callsHot(200000);
    for (const start = now() - coldTime; (coldTime = now() - start) < due; ) callsCold(200000);
  }
}
({ drive, callsHot, callsCold })`;

const { drive, callsHot, callsCold } = require('vm').runInThisContext(source, {
  filename: '/generated/split.js',
});

const waitForOtherThreads = process.versions.bun && require('./bun_threads.js');

// Bun does not name a function for as long as it interprets it. The brief calls take no time to
// speak of, and the long ones keep to the shares.
function waitUntilCompiled() {
  const { numberOfDFGCompiles } = require('bun:jsc');
  while (!numberOfDFGCompiles(callsHot) || !numberOfDFGCompiles(callsCold)) {
    for (let i = 0; i < 1000; i++) callsHot(1) + callsCold(1);
    waitForOtherThreads();
  }
  for (let i = 0; i < 5; i++) {
    callsHot(600000) + callsCold(200000);
    waitForOtherThreads();
  }
}

if (process.versions.bun) waitUntilCompiled();
drive(Number(process.argv[2]) * 1e6);
if (process.versions.bun) waitForOtherThreads();
else setTimeout(() => {}, 150); // what was compiled last can be read only while the heap lasts
