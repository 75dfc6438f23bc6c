// The results as Markdown: the targets, then a table for each engine.
import { availableParallelism, cpus } from "node:os";

import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { bytes, duration, ratio, table } from "./format.mjs";
import { targetTable } from "./targets.mjs";
import { CHECKS, PARKED_GOROUTINES } from "./workloads.mjs";

/** @typedef {import("./measure.mjs").Result} Result */

const LINES = Object.values(CHECKS).flatMap(Object.keys);

/** @param {Result} result */
function remark({ line, memory, stall_us, mean_late_us }) {
  if (stall_us !== undefined) return `longest stall ${duration(stall_us)}`;
  if (mean_late_us !== undefined) return `timers ${duration(mean_late_us)} late`;
  if (line === "spawn" && memory) return `${bytes(memory / PARKED_GOROUTINES)} for each goroutine`;
  return "";
}

/** @param {Result[]} results from one engine */
function engineTable(results) {
  const rows = LINES.flatMap((line) => {
    const versions = results.filter((result) => result.line === line);
    const ours = versions.find((result) => result.contender === "cowrt");
    return versions.map((result) => [
      line,
      CONTENDERS[result.contender]?.title ?? result.contender,
      duration(result.us),
      ours ? ratio(result.us / ours.us) : "",
      result.memory ? bytes(result.memory) : "",
      result.size ? bytes(result.size) : "",
      remark(result),
    ]);
  });
  return table(["Workload", "Contender", "Time", "Ratio", "Memory", "Size", "Also"], rows);
}

/**
 * @param {Result[]} results
 * @param {number} rounds
 */
export function report(results, rounds) {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  const parts = [`Best of ${rounds}, on ${machine}. Ratios are to the time of C on cowrt.`];
  for (const [engine, { title }] of Object.entries(ENGINES)) {
    const own = results.filter((result) => result.engine === engine);
    if (own.length === 0) continue;
    if (engine === "wasmtime") parts.push(`### Targets, on ${title}`, targetTable(own));
    parts.push(`### ${title}`, engineTable(own));
  }
  return parts.join("\n\n");
}
