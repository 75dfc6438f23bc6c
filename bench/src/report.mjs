// The results as Markdown: the targets, then a table for each engine.
import { availableParallelism, cpus } from "node:os";

import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { bytes, duration, ratio, table } from "./format.mjs";
import { COPIES, TOOLS } from "./instrumenting.mjs";
import { PROGRAMS } from "./programs.mjs";
import { targetTable } from "./targets.mjs";
import { BASELINES, CHECKS, PARKED_GOROUTINES } from "./workloads.mjs";

/** @typedef {import("./measure.mjs").Result} Result */

/** @param {string} workload */
const measuresThePass = (workload) => PROGRAMS.includes(workload) || workload in BASELINES;

const LINES = Object.entries(CHECKS).flatMap(([workload, checks]) =>
  measuresThePass(workload) ? [] : Object.keys(checks),
);

/** @param {Result} result */
const titleOf = ({ contender }) => CONTENDERS[contender]?.title ?? contender;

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
      titleOf(result),
      duration(result.us),
      ours ? ratio(result.us / ours.us) : "",
      result.memory ? bytes(result.memory) : "",
      result.size ? bytes(result.size) : "",
      remark(result),
    ]);
  });
  return table(["Workload", "Contender", "Time", "Ratio", "Memory", "Size", "Also"], rows);
}

/** @param {Result[]} results of the workloads that measure the pass, from one engine */
function programTable(results) {
  const byLine = [...new Set(results.map(({ line }) => line))].flatMap((line) =>
    results.filter((result) => result.line === line),
  );
  const rows = byLine.map((result) => {
    const baseline = BASELINES[result.workload] ?? "plain";
    const plain = results.find(
      ({ line, contender }) => line === result.line && contender === baseline,
    );
    return [
      result.line,
      titleOf(result),
      duration(result.us),
      plain ? ratio(result.us / plain.us) : "",
      bytes(result.size ?? NaN),
      plain?.size ? ratio((result.size ?? NaN) / plain.size) : "",
    ];
  });
  return table(["Program", "Contender", "Time", "Against plain", "Size", "Against plain"], rows);
}

/** @type {Record<string, string>} by workload and contender */
const TOOL_COMMANDS = {
  "sqlite cowrt": "`cowrt link --polls=all`",
  "sqlite asyncify": "`wasm-opt --asyncify -O2`",
  "vm cowrt": "`cowrt link`",
  "vm nogc": "`cowrt link`, no collector",
};

/** @param {Result[]} results of instrumenting */
function toolTable(results) {
  const rows = results.map(({ workload, line, contender, us, size }) => [
    line.replace("copies", `${COPIES} copies`),
    TOOL_COMMANDS[`${workload} ${contender}`],
    duration(us),
    bytes(size ?? NaN),
  ]);
  return table(["Input", "Command", "Time", "Output"], rows);
}

/**
 * @param {Result[]} results
 * @param {number} rounds
 */
export function report(results, rounds) {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  const parts = [`Best of ${rounds}, on ${machine}. Ratios are to the time of C on cowrt.`];
  parts.push("### Targets", "On Wasmtime, unless another engine is named.", targetTable(results));
  for (const [engine, { title }] of Object.entries(ENGINES)) {
    const own = results.filter((result) => result.engine === engine);
    const programs = own.filter((result) => measuresThePass(result.workload));
    if (own.length > programs.length) parts.push(`### ${title}`, engineTable(own));
    if (programs.length > 0) parts.push(`### The pass, on ${title}`, programTable(programs));
  }
  const tools = results.filter((result) => result.engine === TOOLS);
  if (tools.length > 0) parts.push("### Instrumenting", toolTable(tools));
  return parts.join("\n\n");
}
