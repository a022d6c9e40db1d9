// Amounts of samples. Shares are worked out from weights, and `off` is the weight off the CPU.

/** @typedef {{weight: number, count: number, off: number}} Amount */
/** @typedef {{weight: Float64Array, count: Float64Array, off: Float64Array}} Amounts */

/** @returns {Amount} */
function noAmount() {
  return { weight: 0, count: 0, off: 0 };
}

/**
 * @param {number} length
 * @returns {Amounts}
 */
function noAmounts(length) {
  const zeros = () => new Float64Array(length);
  return { weight: zeros(), count: zeros(), off: zeros() };
}

/**
 * @param {Amount} sum
 * @param {Amounts} amounts
 * @param {number} index
 */
function addAmount(sum, amounts, index) {
  sum.weight += amounts.weight[index];
  sum.count += amounts.count[index];
  sum.off += amounts.off[index];
  return sum;
}

/**
 * @param {Amounts} amounts
 * @param {number} index
 */
function amountAt(amounts, index) {
  return addAmount(noAmount(), amounts, index);
}

/**
 * @param {Tree} tree
 * @param {Amounts} self
 * @returns {Amounts}
 */
function totalAmounts(tree, { weight, count, off }) {
  return { weight: tree.addUp(weight), count: tree.addUp(count), off: tree.addUp(off) };
}

/**
 * @template Key
 * @param {Map<Key, Amount>} sums
 * @param {Key} key
 */
function sumFor(sums, key) {
  let sum = sums.get(key);
  if (!sum) sums.set(key, (sum = noAmount()));
  return sum;
}

/**
 * @template Key
 * @param {Map<Key, Amount>} sums
 */
function heaviestFirst(sums) {
  return [...sums].sort((a, b) => b[1].weight - a[1].weight);
}

/**
 * @param {Float64Array} weights
 * @returns {[index: number, weight: number][]} Without those that are zero.
 */
function largestFirst(weights) {
  return [...weights.entries()].filter(([, weight]) => weight > 0).sort((a, b) => b[1] - a[1]);
}
