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
function drive(microseconds) {
  const end = process.cpuUsage().user + microseconds;
  while (process.cpuUsage().user < end) {
    const turns = 100000 + Math.floor(Math.random() * 200000);
    callsHot(3 * turns);
    callsCold(turns);
  }
}
drive`;

const drive = require('vm').runInThisContext(source, { filename: '/generated/split.js' });
if (process.env.SAY_READY) console.log('ready');
drive(Number(process.argv[2]) * 1e6);
