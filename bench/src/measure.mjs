// Runs the jobs in rounds, so that a slow spell of the machine falls on every contender alike.
import { execute } from "./command.mjs";
import { parseOutput } from "./workloads.mjs";

/** @typedef {import("./build.mjs").Job} Job */
/** @typedef {import("./workloads.mjs").Figures} Figures */

/**
 * One result line of one job, from the round in which it was fastest.
 * @typedef {Job & Figures & { line: string }} Result
 */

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
  for (let round = 1; round <= rounds; round++) {
    for (const job of jobs.filter((job) => !failures.has(job))) {
      console.error(`round ${round} of ${rounds}: ${describeJob(job)}`);
      try {
        const lines = parseOutput(job.workload, execute(job.command, { timeoutSeconds }));
        for (const [line, before] of best.get(job) ?? []) {
          if (before.us < (lines.get(line)?.us ?? Infinity)) lines.set(line, before);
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
