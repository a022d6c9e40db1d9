// Usage: node many_functions.js COUNT
// Makes that many functions, and calls them in turn for two seconds.
'use strict';

const functions = Array.from({ length: Number(process.argv[2]) }, (_, i) => {
  const body = `let sum = ${i}; while (n--) sum = (sum * 31 + n) | 0; return sum;`;
  return new Function(`return function f${i}(n) { ${body} }`)();
});

const end = Date.now() + 2000;
while (Date.now() < end) {
  for (const each of functions) each(100);
}
