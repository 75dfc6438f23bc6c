// Ratios that hold on a machine whose speed comes and goes. Two things are measured in pairs, so
// close in time that a slow spell falls on both. The figure is the median of the pairs' ratios, and
// its interval is the sign test's, which assumes nothing of how the noise is distributed.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import process from "node:process";
import { promisify } from "node:util";

import { ROOT } from "./paths.mjs";

/**
 * @typedef {object} Estimate
 * @property {number} median
 * @property {number} low the true median is between this and `high`, 19 times in 20
 * @property {number} high
 * @property {number} pairs
 */

/** The least and the greatest of fewer ratios miss the median more often than once in 20. */
export const FEWEST_PAIRS = 6;

/** Beyond this, the chance that every ratio is on one side is too small for a double. */
const MOST_PAIRS = 1000;

/**
 * @param {number[]} ratios from `FEWEST_PAIRS` to `MOST_PAIRS` of them
 * @returns {Estimate}
 */
export function estimate(ratios) {
  const sorted = [...ratios].sort((a, b) => a - b);
  const pairs = sorted.length;
  const at = (/** @type {number} */ index) => sorted[index] ?? NaN;
  // How many ratios are below the true median is binomial. Drop 2.5% of that from each end.
  let dropped = -1;
  for (let chance = 0.5 ** pairs, tail = chance; tail <= 0.025; tail += chance) {
    dropped++;
    chance *= (pairs - dropped) / (dropped + 1);
  }
  const median = (at((pairs - 1) >> 1) + at(pairs >> 1)) / 2;
  return { median, low: at(dropped), high: at(pairs - 1 - dropped), pairs };
}

/** @type {(pairs: number, end: number) => boolean} */
const wantsMore = (pairs, end) => pairs < FEWEST_PAIRS || (Date.now() < end && pairs < MOST_PAIRS);

/**
 * Measures pairs until the time is up.
 * @param {(pair: number) => number | Promise<number>} ratioOfPair
 * @param {number} seconds
 */
export async function repeat(ratioOfPair, seconds) {
  const [ratios, end] = [/** @type {number[]} */ ([]), Date.now() + seconds * 1000];
  while (wantsMore(ratios.length, end)) {
    ratios.push(await ratioOfPair(ratios.length));
  }
  return estimate(ratios);
}

/** @typedef {() => number | Promise<number>} Trial does some work, and gives what it cost */

/**
 * What `subject` costs over what `base` does. They take turns at going first. The shorter a trial,
 * the better: a few milliseconds, in one process, is best.
 * @param {Trial} subject
 * @param {Trial} base
 * @param {number} seconds
 */
export const inTurns = (subject, base, seconds) =>
  repeat(async (pair) => (pair % 2 ? (await subject()) / (await base()) : 1 / ((await base()) / (await subject()))), seconds);

/** The cores that this process may use. */
function cores() {
  const list = readFileSync("/proc/self/status", "utf8").match(/^Cpus_allowed_list:\s*(.*)/m)?.[1] ?? "0";
  return list.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/**
 * Runs commands at once on one core, so that the kernel makes them take turns every few
 * milliseconds. This is for work that takes a second or more and cannot be cut up.
 * @param {string[][]} commands
 * @param {number} [core]
 * @returns {Promise<{ output: string, seconds: number }[]>} the CPU time of each, the kernel's part too
 */
export function onOneCore(commands, core = cores()[0]) {
  const timed = ["-c", String(core), "bash", "-c", 'TIMEFORMAT="%3U %3S"; time "$@"', "-"];
  const options = { cwd: ROOT, env: { ...process.env, LC_ALL: "C" } };
  return Promise.all(
    commands.map(async (command) => {
      const { stdout, stderr } = await promisify(execFile)("taskset", [...timed, ...command], options);
      const [user = NaN, system = NaN] = stderr.trim().split(/\s+/).slice(-2).map(Number);
      return { output: stdout + stderr, seconds: user + system };
    }),
  );
}

/**
 * The CPU time of one whole process over that of another, `onOneCore`. Two cores, the *lanes*,
 * measure pairs of their own.
 * @param {(lane: number) => [subject: string[], base: string[]]} commands each lane needs its own files
 * @param {number} seconds
 * @param {(subject: string, base: string, lane: number) => void} check is given their outputs
 */
export async function sideBySide(commands, seconds, check) {
  const [ratios, end] = [/** @type {number[]} */ ([]), Date.now() + seconds * 1000];
  let begun = 0;
  /** @type {(core: number, lane: number) => Promise<void>} */
  async function work(core, lane) {
    while (wantsMore(begun++, end)) {
      const [subject, base] = await onOneCore(commands(lane), core);
      check(subject.output, base.output, lane);
      ratios.push(subject.seconds / base.seconds);
    }
  }
  await Promise.all(cores().slice(0, 2).map(work));
  return estimate(ratios);
}

/** @param {Estimate} figure */
export const describe = ({ median, low, high, pairs }) =>
  `${median.toFixed(3)}x (${low.toFixed(3)} to ${high.toFixed(3)}, ${pairs} pairs)`;

/**
 * @param {Estimate} figure
 * @param {number} most
 */
export function verdict({ low, high }, most) {
  if (high <= most) return "met";
  return low > most ? "**missed**" : "**unsettled**";
}
