// The loops of inlined.js.
'use strict';

exports.hot = function hot(turns) {
  let x = 3;
  for (let i = 0; i < turns; i++) x = Math.imul(Math.imul(x, x) + i, x) | 1; // HOT
  return x;
};

exports.cold = function cold(turns) {
  let x = 3;
  for (let i = 0; i < turns; i++) x = Math.imul(Math.imul(x, x) + i, x) | 1;
  return x;
};
