// Nearly all of the time goes to the line marked HOT. Usage: node loop.js SECONDS
'use strict';

function spin(n) {
  let x = 3;
  for (let i = 0; i < n; i++) x = Math.imul(Math.imul(x, x) + i, x) | 1; // HOT
  return x;
}

const end = Number(process.argv[2]) * 1e6;
while (process.cpuUsage().user < end) spin(1000000);
