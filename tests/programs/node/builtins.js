// `idles` does nothing but call `looksUp`, which spends its time in V8's builtins. Then `sleeps`
// takes as long again, and no CPU time. Usage: node builtins.js SECONDS
'use strict';

const objects = Array.from({ length: 64 }, (_, i) => ({ [`key${i}`]: i, value: i }));
const names = new Map(objects.map((object, i) => [`name${i}`, object]));
const keys = [...names.keys()];

function looksUp() {
  let sum = 0;
  for (let i = 0; i < 1e5; i++) sum += names.get(keys[i & 63]).value;
  return sum;
}

function idles(work) {
  return work() + 1;
}

function sleeps(seconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
}

const seconds = Number(process.argv[2]);
while (process.cpuUsage().user < seconds * 1e6) idles(looksUp);
sleeps(seconds);
