// How long each engine takes to compile SQLite, with nothing cached.
import { elapsed, execute } from "./command.mjs";
import { optimising } from "./engines.mjs";
import { describeJob } from "./measure.mjs";
import { parseOutput } from "./workloads.mjs";

/** @typedef {import("./measure.mjs").Result} Result */

export const COMPILING = "compiling sqlite";

/** No directory can be made there, so Wasmtime neither reads a cache nor writes one. */
const WITHOUT_CACHE = { HOME: "/dev/null", XDG_CACHE_HOME: "/dev/null" };

/**
 * The time of the whole process, less that of the guest's work.
 * @param {Result[]} results of the runs, among which are SQLite's if it was asked for
 * @param {import("./options.mjs").Options} options
 * @returns {Result[]} the best of the rounds
 */
export function measureCompiling(results, { rounds, timeoutSeconds }) {
  const compiled = results
    .filter(({ line, contender }) => line === "sqlite" && ["cowrt", "plain"].includes(contender))
    .map((result) => ({ ...result, line: COMPILING, us: Infinity }));
  for (let round = 1; round <= rounds; round++) {
    for (const result of compiled) {
      console.error(`round ${round} of ${rounds}: compiling ${describeJob(result)}`);
      const command = optimising(result.engine, result.command);
      const { us, value } = elapsed(() => execute(command, { env: WITHOUT_CACHE, timeoutSeconds }));
      const work = parseOutput("sqlite", value).get("sqlite")?.us ?? NaN;
      result.us = Math.min(result.us, us - work);
    }
  }
  return compiled;
}
