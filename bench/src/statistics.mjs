// The median of some samples, and how sure it is.

/** @param {number[]} samples */
const sort = (samples) => [...samples].sort((a, b) => a - b);

/** @param {number[]} samples */
export function median(samples) {
  const sorted = sort(samples);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * The true median is between `low` and `high`, 19 times in 20.
 * @typedef {{ ratio: number, low: number, high: number }} Estimate
 */

/**
 * The median, with the sign test's interval, which assumes nothing of how the noise is distributed.
 * Fewer than six ratios give no bounds.
 * @param {number[]} ratios
 * @returns {Estimate}
 */
export function estimate(ratios) {
  const [sorted, count] = [sort(ratios), ratios.length];
  // How many ratios are below the true median is binomial. Drop 2.5% of that from each end.
  let dropped = -1;
  for (let log = -count * Math.LN2, tail = Math.exp(log); tail <= 0.025; tail += Math.exp(log)) {
    dropped++;
    log += Math.log((count - dropped) / (dropped + 1));
  }
  return { ratio: median(ratios), low: sorted[dropped] ?? 0, high: sorted[count - 1 - dropped] ?? Infinity };
}
