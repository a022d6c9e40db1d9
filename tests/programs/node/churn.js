// Compiles, runs and drops functions without end, so that the collector frees and moves their code.
// Function number N is always reached as laneM > outerN > innerN, where M is N modulo 16, and the
// inner one is a new closure each time. Usage: node churn.js SECONDS
'use strict';
const vm = require('vm');

const lanes = Array.from({ length: 16 }, (_, lane) =>
  vm.runInThisContext(`(function lane${lane}(work) { return work(200).length; })`),
);

const make = (n) =>
  vm.runInThisContext(
    `(function outer${n}(turns) {
      const inner${n} = () => {
        const kept = [];
        for (let i = 0; i < turns; i++) kept[i & 7] = { i, list: [i, ${n}] };
        return kept;
      };
      return [inner${n}(), inner${n}()];
    })`,
    { filename: `/generated/${n}.js` },
  );

// Some are run again after their bytecode has had time to be flushed.
const kept = [];
const end = Number(process.argv[2]) * 1e6;
for (let n = 0; process.cpuUsage().user < end; n++) {
  const work = make(n);
  for (let i = 0; i < 10 << n % 7; i++) lanes[n % 16](work);
  if (n % 5 === 0) kept.push([n, work]);
  const [old, oldWork] = kept[(n * 31) % kept.length];
  for (let i = 0; i < 20; i++) lanes[old % 16](oldWork);
  if (n % 8 === 0) globalThis.gc?.();
}
