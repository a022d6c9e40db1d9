// Surprises its optimised code in three ways, and makes garbage. It waits for its input before and
// after that. Usage: deoptimises.js ROUNDS
const fs = require('node:fs');

let kept = [];

/** Functions that V8 has never seen, so that each round optimises and deoptimises them anew. */
function makeFunctions(round) {
  return new Function(`// ${round}
    function width(shape) {
      return shape.width;
    }
    function add(a, b) {
      return a + b;
    }
    function square(n) {
      return n * n;
    }
    return { width, add, square };
    //# sourceURL=fresh.js`)();
}

function train(work) {
  const start = process.cpuUsage();
  for (let i = 0; i % 4096 || process.cpuUsage(start).user < 25000; i++) {
    kept[i % 4096] = [work(i % 1000)];
  }
}

function say(word) {
  fs.writeSync(1, `${word}\n`);
  fs.readSync(0, Buffer.alloc(1));
}

say('ready');
for (let round = 0; round < Number(process.argv[2]); round++) {
  const { width, add, square } = makeFunctions(round);
  train((i) => width({ width: i }) + add(i, 1) + square(i));
  kept = [width({ height: 1, width: 2 }), add('a', 'b'), square(2 ** 30 - 1)];
}
say('done');
