// Repeats measurements, so that a slow spell of the machine falls on cowrt and its peer alike.
import { readFileSync } from "node:fs";

import { executeUnder } from "./command.mjs";
import { estimate, median } from "./statistics.mjs";
import { parseOutput } from "./workloads.mjs";

/** @typedef {import("./options.mjs").Options} Options */
/** @typedef {Record<string, number>} Figures by name; for each, less is better */
/** @typedef {() => Promise<Figures>} Trial measures something once */

/**
 * Does a piece of work. If it fails, the other work goes on, and the runner fails at its end.
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} work
 * @returns {Promise<T | undefined>}
 */
export async function attempt(name, work) {
  try {
    return await work();
  } catch (error) {
    console.error(`bench: ${name}: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}

/**
 * Runs every trial once in each round.
 * @param {Record<string, Trial>} trials
 * @param {Options} options
 * @returns {Promise<(trial: string, figure: string) => number>} reads the least of any round, or for
 *   a stall the median; NaN if there is no such trial or it ever failed
 */
export async function bestOf(trials, { rounds }) {
  const samples = new Map(Object.keys(trials).map((name) => [name, /** @type {Figures[]} */ ([])]));
  for (let round = 1; round <= rounds; round++) {
    for (const [name, earlier] of samples) {
      console.error(`round ${round} of ${rounds}: ${name}`);
      const figures = await attempt(name, trials[name]);
      if (figures) earlier.push(figures);
      else samples.delete(name);
    }
  }
  return (trial, figure) => {
    const values = samples.get(trial)?.map((figures) => figures[figure]) ?? [NaN];
    return figure.endsWith("stall_us") ? median(values) : Math.min(...values);
  };
}

/** The cores that this process may use. */
export function cores() {
  const list = readFileSync("/proc/self/status", "utf8").match(/^Cpus_allowed_list:\s*(.*)/m)?.[1] ?? "0";
  return list.split(",").flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** @typedef {Awaited<ReturnType<typeof executeUnder>>} TimedRun */
/** @typedef {{ own: TimedRun, peer: TimedRun, lane: number }} Pair */

/**
 * Runs two commands at once on one core, so that the kernel makes them take turns every few
 * milliseconds. A round is two such pairs, each in a *lane* with a core of its own if there is one.
 * @param {string} workload whose checks both commands must print
 * @param {(lane: number) => [own: string[], peer: string[]]} commands each lane needs its own files
 * @param {Options} options
 * @returns {Promise<Pair[]>} in the order in which they ended
 */
export async function sideBySide(workload, commands, options) {
  const lanes = cores().slice(0, 2);
  /** @type {Pair[]} */
  const pairs = [];
  /** @type {(core: number, lane: number) => Promise<void>} */
  async function work(core, lane) {
    const timer = ["taskset", "-c", `${core}`, "bash", "-c", 'TIMEFORMAT="%3U %3S"; time "$@"', "-"];
    for (let left = (2 * options.rounds) / lanes.length; left > 0; left--) {
      const [own, peer] = await Promise.all(commands(lane).map((each) => executeUnder(timer, each, options)));
      for (const { output } of [own, peer]) parseOutput(workload, output);
      pairs.push({ own, peer, lane });
    }
  }
  console.error(`side by side: ${workload}`);
  await Promise.all(lanes.map(work));
  return pairs;
}

/**
 * @param {Pair[]} pairs
 * @param {(run: TimedRun) => number} cost by default, the processor time of the whole process
 */
export const ratioOfPairs = (pairs, cost = ({ figures: [user, system] }) => user + system) =>
  estimate(pairs.map(({ own, peer }) => cost(own) / cost(peer)));
