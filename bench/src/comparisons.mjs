// Answers a question that is a list of comparisons between versions of the workloads.
import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { bytes, duration } from "./format.mjs";
import { measureJobs } from "./jobs.mjs";
import { row } from "./report.mjs";
import { CHECKS, COUNTS, WORKLOADS } from "./workloads.mjs";

/** @typedef {import("./jobs.mjs").Job} Job */

/** What can be compared, by the key that a job gives it. */
export const FIGURES = {
  us: { title: "time", show: duration },
  memory: { title: "memory", show: bytes },
  size: { title: "size", show: bytes },
  stall_us: { title: "longest pause", show: duration },
  mean_late_us: { title: "mean lateness of timers", show: duration },
  overhead: { title: "time to compile", show: duration },
};

/**
 * @typedef {object} Comparison
 * @property {string} line a line that a workload prints, or a workload, for the geometric mean of its lines
 * @property {string} [of] the contender, by default `cowrt`
 * @property {string} [peer] the contender that it is compared with
 * @property {string} [peerLine] the line that it is compared with
 * @property {keyof FIGURES} [figure] by default, the time
 * @property {string} [each] what the lines make many of, if the figure is for one of those
 * @property {number} [most] the target for the figure
 * @property {number} [times] the target for the ratio
 * @property {number} [plus] what the figure may be beyond that
 * @property {string} [engine] the only one that runs it without `--all`
 * @property {boolean} [isExtra] whether it runs only with `--all`
 */

/**
 * @param {Comparison} comparison
 * @param {string} column the engine of our side
 * @returns {{ job: Job, lines: string[] }[]} our side, and then any peer's
 */
function sidesOf({ line, of = "cowrt", peer, peerLine, figure }, column) {
  const sides = peer || peerLine ? [[line, of], [peerLine ?? line, peer ?? of]] : [[line, of]];
  return sides.map(([name, contender]) => {
    const printer = WORKLOADS.find((workload) => name in CHECKS[workload]);
    const engine = { wasm: column, js: "node", native: "native" }[CONTENDERS[contender].format ?? "wasm"];
    const job = { workload: printer ?? name, contender, engine, isCold: figure === "overhead" };
    return { job, lines: printer ? [name] : Object.keys(CHECKS[name]) };
  });
}

const COLUMNS = ["wasmtime", "node"];

/**
 * @param {Comparison} comparison
 * @param {import("./jobs.mjs").Results} read
 * @param {string[]} engines those whose columns it fills
 */
export function rowOf(comparison, read, engines = COLUMNS) {
  const { line, of, peer, peerLine, figure = "us", each, most, times, plus } = comparison;
  const columns = COLUMNS.map((engine) => {
    const [own, peer] = sidesOf(comparison, engine).map(({ job, lines }) => {
      const values = lines.map((line) => read(job, line, figure) / (each ? COUNTS[line] : 1));
      return values.reduce((product, value) => product * value) ** (1 / values.length);
    });
    return [ENGINES[engine].title, { own: engines.includes(engine) ? own : NaN, peer }];
  });
  const subject = [line, of && CONTENDERS[of].title].filter(Boolean).join(", ");
  const title = `${subject}: ${FIGURES[figure].title}${each ? ` for each ${each}` : ""}`;
  const against = [peerLine, peer && CONTENDERS[peer].title].filter(Boolean).join(", ");
  return row({ title, against, show: FIGURES[figure].show, most, times, plus }, Object.fromEntries(columns));
}

/**
 * @param {Comparison[]} comparisons
 * @returns {import("./options.mjs").Answer} which runs just the jobs that they need
 */
export const compare = (comparisons) => async (options) => {
  const wanted = comparisons.filter(({ isExtra }) => options.all || !isExtra);
  /** @param {Comparison} comparison */
  const enginesOf = ({ engine }) => (engine && !options.all ? [engine] : COLUMNS);
  const sides = wanted.flatMap((each) => enginesOf(each).flatMap((engine) => sidesOf(each, engine)));
  const read = await measureJobs(sides.map(({ job }) => job), options);
  return [wanted.flatMap((each) => rowOf(each, read, enginesOf(each)))];
};
