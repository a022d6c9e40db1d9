// callsHot > hot takes three parts of the time, and callsCold > cold one. All four are small enough
// for V8 to inline. Usage: node inlined.js SECONDS
'use strict';
const { hot, cold } = require('./inlined_library.js');

function callsHot(turns) {
  return hot(turns) + 1;
}

function callsCold(turns) {
  return cold(turns) + 1;
}

function repeat(isHot) {
  let sum = 0;
  for (let i = 0; i < 100; i++) sum ^= isHot ? callsHot(2000) : callsCold(2000);
  return sum;
}

function now() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

// The shares are set by the clock, since V8 need not compile the two loops equally well.
function drive(microseconds) {
  let hotTime = 0;
  let coldTime = 0;
  for (let due = 0; 4 * due < microseconds; ) {
    due += 2000 + Math.random() * 2000;
    for (const start = now() - hotTime; (hotTime = now() - start) < 3 * due; ) repeat(true);
    for (const start = now() - coldTime; (coldTime = now() - start) < due; ) repeat(false);
  }
}

drive(Number(process.argv[2]) * 1e6);
