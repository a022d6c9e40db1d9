// The replay cases hold what is read of this script. A promise starts the work, so that none of
// Node's own scripts is in the stack. Usage: node replayed.js [regexp|wasm]
'use strict';
const source = `const stir = (x) => Math.imul(x, 1103515245) | 1;
class Mill {
  grind(x) {
    for (let i = 0; i < 200; i++)
      x = stir(x);
    return x;
  }
}
function repeat(work) {
  for (let x = 1; ; )
    x = work.grind(x);
}
repeat`;
const repeat = require('vm').runInThisContext(source, { filename: 'mill.js' });

// (func $countDown (param i32) (result i32)), which counts from 1000 to 0.
const wasm = Buffer.from(
  '0061736d0100000001060160017f017f03020100070d0109636f756e74446f776e0000' +
    '0a1701150041e80721000340200041016b22000d000b20000b',
  'hex',
);
const works = {
  regexp: () => ({ grind: RegExp.prototype.test.bind(/(?:a|b)+c/, 'ab'.repeat(50)) }),
  wasm: () => ({ grind: new WebAssembly.Instance(new WebAssembly.Module(wasm)).exports.countDown }),
  undefined: () => require('vm').runInThisContext('new Mill()'),
};
Promise.resolve(works[process.argv[2]]()).then(repeat);
