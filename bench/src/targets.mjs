// What cowrt must reach on Wasmtime, each figure beside its peer from the same run.
import { bytes, duration, ratio, table } from "./format.mjs";
import { PARKED_GOROUTINES } from "./workloads.mjs";

/** @typedef {import("./measure.mjs").Result} Result */
/** @typedef {keyof import("./workloads.mjs").Figures} Figure */

/**
 * Reads one figure of one line and contender, or NaN if it was not measured.
 * @typedef {(line: string, contender: string, figure?: Figure) => number} Reader
 */

/** @typedef {(read: Reader) => number} Value */

/**
 * @typedef {object} Target
 * @property {string} title
 * @property {Value} value
 * @property {(value: number) => string} show
 * @property {"at most" | "at least"} sense
 * @property {number} bound
 */

/** @type {(title: string, value: Value, bound: number, show?: Target["show"]) => Target} */
const atMost = (title, value, bound, show = ratio) => ({
  title,
  value,
  show,
  sense: "at most",
  bound,
});

/** @type {(title: string, value: Value, bound: number) => Target} */
const atLeast = (title, value, bound) => ({ ...atMost(title, value, bound), sense: "at least" });

/** @type {(line: string, above: string, below: string) => Value} */
const times = (line, above, below) => (read) => read(line, above) / read(line, below);

/** @type {(line: string, contender: string) => Value} */
const memory = (line, contender) => (read) => read(line, contender, "memory");

const TARGETS = [
  atMost("loop: time against uninstrumented", times("loop", "cowrt", "plain"), 1.1),
  atMost("calls: time against uninstrumented", times("calls", "cowrt", "plain"), 1.3),
  atMost("trees: time against malloc and free", times("trees", "cowrt", "malloc"), 1),
  atMost("trees: memory", memory("trees", "cowrt"), 48e6, bytes),
  atLeast("pingpong: speed against Go's wasm port", times("pingpong", "go", "cowrt"), 5),
  atMost(
    "pingpong-deep: time against pingpong",
    (read) => read("pingpong-deep", "cowrt") / read("pingpong", "cowrt"),
    1.2,
  ),
  atLeast("sieve: speed against Go's wasm port", times("sieve", "go", "cowrt"), 5),
  atMost(
    "spawn: memory for each parked goroutine",
    (read) => read("spawn", "cowrt", "memory") / PARKED_GOROUTINES,
    1e3,
    bytes,
  ),
  atMost(
    "fairness: mean lateness of timers",
    (read) => read("fairness", "cowrt", "mean_late_us"),
    100,
    duration,
  ),
  atLeast("LLGo trees: speed against Go's wasm port", times("trees", "go", "llgo"), 3),
  atMost("LLGo churn: time against Go's wasm port", times("churn", "llgo", "go"), 2),
  atMost("LLGo churn: memory", memory("churn", "llgo"), 700e6, bytes),
];

/** @param {Result[]} results from Wasmtime */
export function targetTable(results) {
  /** @type {Reader} */
  const read = (line, contender, figure = "us") =>
    results.find((result) => result.line === line && result.contender === contender)?.[figure] ??
    NaN;
  const rows = TARGETS.map(({ title, value, show, sense, bound }) => {
    const measured = value(read);
    const met = sense === "at most" ? measured <= bound : measured >= bound;
    const outcome = Number.isNaN(measured)
      ? ["", "not measured"]
      : [show(measured), met ? "met" : "**missed**"];
    return [title, `${sense} ${show(bound)}`, ...outcome];
  });
  return table(["Figure", "Target", "Measured", "Verdict"], rows);
}
