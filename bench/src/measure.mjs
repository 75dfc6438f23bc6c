// Runs the jobs in rounds, so that a slow spell of the machine falls on every contender alike.
import { execute } from "./command.mjs";
import { parseOutput } from "./workloads.mjs";

/** @typedef {import("./build.mjs").Job} Job */
/** @typedef {import("./workloads.mjs").Figures} Figures */

/**
 * One result line of one job, from the round in which it was fastest. Its stall is the least of
 * any round's.
 * @typedef {Job & Figures & { line: string }} Result
 */

/** One unlucky moment spoils a longest stall, so one with a target is the best of at least this many. */
const STALL_ROUNDS = 5;

/** @param {Job} job */
const hasStallTarget = (job) => job.workload === "churn" && job.contender === "barriers";

/**
 * @param {Job[]} jobs
 * @param {import("./options.mjs").Options} options
 * @returns {{ results: Result[], failures: Map<Job, string> }} a job that ever fails has no results
 */
export function measure(jobs, { rounds, timeoutSeconds }) {
  /** @type {Map<Job, Map<string, Figures>>} */
  const best = new Map();
  /** @type {Map<Job, string>} */
  const failures = new Map();
  for (let round = 1; round <= Math.max(rounds, STALL_ROUNDS); round++) {
    const isExtra = round > rounds;
    for (const job of jobs.filter((job) => !failures.has(job) && (!isExtra || hasStallTarget(job)))) {
      console.error(`round ${round} ${isExtra ? "for the stall" : `of ${rounds}`}: ${describeJob(job)}`);
      try {
        const lines = parseOutput(job.workload, execute(job.command, { timeoutSeconds }));
        for (const [line, before] of best.get(job) ?? []) {
          const now = lines.get(line) ?? before;
          const faster = isExtra || before.us < now.us ? before : now;
          if (now.stall_us !== undefined) {
            faster.stall_us = Math.min(now.stall_us, before.stall_us ?? Infinity);
          }
          lines.set(line, faster);
        }
        best.set(job, lines);
      } catch (error) {
        failures.set(job, error instanceof Error ? error.message : String(error));
        best.delete(job);
      }
    }
  }
  const results = [...best].flatMap(([job, lines]) =>
    [...lines].map(([line, figures]) => ({ ...job, ...figures, line })),
  );
  return { results, failures };
}

/** @param {Job} job */
export function describeJob({ workload, contender, engine }) {
  return `${workload}, ${contender}, on ${engine}`;
}
