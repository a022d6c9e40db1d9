// Reaches `spin` by many ways, and prints V8's own stack trace for each: every frame's function,
// file and line. Usage: node lines.js SECONDS
'use strict';
const vm = require('vm');

const traces = new Set();
let isTracing = false;

function spin() {
  if (isTracing) traces.add(new Error().stack);
  let x = 3;
  for (let i = 0; i < 300; i++) x = Math.imul(Math.imul(x, x) + i, x) | 1;
  return x;
}

// Text beyond Latin-1 makes V8 keep the script in two bytes a character: π 😀
class Shape {
  constructor() {
    this.size = spin();
  }

  get area() {
    const brace = /[}/]/.source + `${'}'}`;
    return spin() + brace.length;
  }

  static make() {
    return new Shape();
  }

  größe() {
    return (
      1 + // the call is on a later line than its statement
      spin()
    );
  }
}

function* produce() {
  yield spin();

  yield spin();
}

function Legacy() {}
Legacy.prototype.method = function () {
  return spin();
};

// So many variables need wide bytecodes, and a hash table for those that a closure keeps.
const names = Array.from({ length: 300 }, (_, i) => `v${i}`);
const crowded = vm.runInThisContext(
  `(function crowded(spin) {\r\nlet ${names};\r\nlet ${names.map((name) => `w${name} = 1`)};\r\n` +
    `if (!spin) return () => [${names}];\r\nwv299 += spin();\r\n\r\nreturn wv299 + spin();\r\n})`,
  { filename: '/generated/crowded.js', lineOffset: 100 },
);

function everyWay() {
  let sum = Shape.make().area;
  sum += new Shape().größe();
  for (const value of produce()) sum += value;
  sum += new Legacy().method();
  sum += crowded(spin);
  try {
    sum += spin();
  } finally {
    sum += spin();
  }
  return sum;
}

function drive(turns) {
  for (let i = 0; i < turns; i++) everyWay();
}

const end = Number(process.argv[2]) * 1e6;
while (process.cpuUsage().user < end) drive(20);

Error.prepareStackTrace = (_, frames) =>
  JSON.stringify(frames.map((f) => [f.getFunctionName(), f.getFileName(), f.getLineNumber()]));
isTracing = true;
drive(1);
console.log(`[${[...traces]}]`);
