// Spends equal times in each kind of code that V8 runs. Usage: node kinds.mjs SECONDS_FOR_EACH
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import vm from 'node:vm';
import { Worker, isMainThread } from 'node:worker_threads';

function repeat(work) {
  const end = process.cpuUsage().user + Number(process.argv[2]) * 1e6;
  while (process.cpuUsage().user < end) work();
}

const loop = (name) =>
  `(function ${name}() { let x = 3; for (let i = 0; i < 1e5; i++) x = Math.imul(x, x) + i | 1; return x; })`;

// Two functions, of which the name section calls the first `countDown`. The second is exported as
// `callsBack`, and calls the import and then the first.
function makeWasm(callback) {
  const sized = (...bytes) => [bytes.length, ...bytes];
  const text = (name) => sized(...Buffer.from(name));
  const countDown = sized(0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b);
  const callsBack = sized(0, 0x20, 0, 0x10, 0, 0x20, 0, 0x10, 1, 0x0b);
  const bytes = [
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...[1, ...sized(1, 0x60, 1, 0x7f, 0)],
    ...[2, ...sized(1, ...text('js'), ...text('callback'), 0, 0)],
    ...[3, ...sized(2, 0, 0)],
    ...[7, ...sized(1, ...text('callsBack'), 0, 2)],
    ...[10, ...sized(2, ...countDown, ...callsBack)],
    ...[0, ...sized(...text('name'), 1, ...sized(1, 1, ...text('countDown')))],
  ];
  const module = new WebAssembly.Module(new Uint8Array(bytes));
  return new WebAssembly.Instance(module, { js: { callback } }).exports.callsBack;
}

function inModule() {
  let x = 3;
  for (let i = 0; i < 1e5; i++) x = (Math.imul(x, x) + i) | 1;
  return x;
}

function inWorker() {
  return inModule() + 1;
}

if (isMainThread) {
  repeat(inModule);
  repeat((0, eval)(loop('evaluated')));
  repeat((0, eval)(`${loop('selfNamed')}\n//# sourceURL=named.js`));
  repeat(vm.runInNewContext(loop('inContext'), { Math }, { filename: '/generated/context.js' }));
  repeat({ 'GET /users': () => inModule() + 1 }['GET /users']);

  const constant = [function tiny() {
    return 1;
  }, Math.random, Date];
  repeat(function callsTiny() {
    for (let i = 0; i < 1e5; i++) constant[i < 3 ? i : 0]();
  });
  const text = 'ab'.repeat(2000);
  repeat(function matches() {
    return /(?:a|b)+c/.test(text);
  });
  const numbers = Array.from({ length: 20000 }, (_, i) => (i * 7919) % 10007);
  repeat(function sorts() {
    return numbers.slice().sort(function compare(a, b) {
      return a - b;
    });
  });
  const wasm = makeWasm(function fromWasm() {
    return inModule();
  });
  repeat(function callsWasm() {
    wasm(4e5);
  });
  new Worker(fileURLToPath(import.meta.url), { argv: process.argv.slice(2) });
} else {
  repeat(inWorker);
  // On a busy machine the recorder is behind, and code can be read only while it exists.
  const timer = setInterval(() => {
    if (!/\) [RD] /.test(readFileSync(`/proc/${process.ppid}/stat`, 'latin1'))) clearInterval(timer);
  }, 300);
}
