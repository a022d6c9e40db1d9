// Nearly all of the time goes to the line marked SLOW. Usage: node skid.js SECONDS
'use strict';

const table = new Int32Array(1 << 24);
for (let i = 0; i < table.length; i++) table[i] = Math.imul(i, 40501) + 6;

function chase(index) {
  for (let turn = 0; turn < 2000; turn++) {
    const found = table[index & 0xffffff]; // SLOW
    index = (Math.imul(found, 77) + 1) | 0; // FAST
  }
  return index & 0xffffff;
}

const end = process.cpuUsage().user + Number(process.argv[2]) * 1e6;
for (let index = 0; process.cpuUsage().user < end; ) index = chase(index);
