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
  // Bun does not name a function for as long as it interprets it.
  for (let i = 0; process.versions.bun && i < 2000; i++) callsHot(1) + callsCold(1);
  let hotTime = 0, coldTime = 0;
  for (let due = 0; 4 * due < microseconds; ) {
    due += 2000 + Math.random() * 2000;
    for (const start = now() - hotTime; (hotTime = now() - start) < 3 * due; ) callsHot(200000);
    for (const start = now() - coldTime; (coldTime = now() - start) < due; ) callsCold(200000);
  }
}
drive`;

const drive = require('vm').runInThisContext(source, { filename: '/generated/split.js' });
drive(Number(process.argv[2]) * 1e6);
