// Spends CPU time in five ways, and prints how much went to each. It needs --expose-gc, and
// --single-threaded so that no other thread's time is counted. Usage: SECONDS
'use strict';
const fs = require('fs');
const first = require('first');
const second = require('second');

const text = JSON.stringify(Array.from({ length: 100000 }, (_, i) => i));
const zeros = fs.openSync('/dev/zero', 'r');
const block = Buffer.alloc(1 << 22);

function callsBuiltin() {
  return text.lastIndexOf('absent');
}

function callsFirst() {
  return first(10000) + 1;
}

function callsSecond() {
  return second(10000) + 1;
}

function collects() {
  global.gc();
}

function reads() {
  fs.readSync(zeros, block);
}

function now() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const spent = {};
for (const phase of [callsBuiltin, callsFirst, callsSecond, collects, reads]) {
  const start = now();
  while (now() - start < process.argv[2] / 5) {
    for (let i = 0; i < 5; i++) {
      phase();
    }
  }
  spent[phase.name] = now() - start;
}
console.log(JSON.stringify(spent));
