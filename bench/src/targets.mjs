// What cowrt must reach, each figure beside its peer from the same run.
import { COMPILING } from "./compiling.mjs";
import { bytes, duration, ratio, table } from "./format.mjs";
import { TOOLS, vmLine } from "./instrumenting.mjs";
import { PROGRAMS } from "./programs.mjs";
import { OPCODES } from "./vm.mjs";
import { CHECKS, MILLION, PARKED_GOROUTINES } from "./workloads.mjs";

/** @typedef {import("./measure.mjs").Result} Result */
/** @typedef {keyof import("./workloads.mjs").Figures | "size"} Figure */

/**
 * Reads one figure of one line and contender, or NaN if it was not measured.
 * @typedef {(line: string, contender: string, figure?: Figure, engine?: string) => number} Reader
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

/** @type {(line: string, above: string, below: string, engine?: string) => Value} */
const times = (line, above, below, engine) => (read) =>
  read(line, above, "us", engine) / read(line, below, "us", engine);

/** @type {(line: string, below: string, engine?: string) => Value} */
const sizes = (line, below, engine) => (read) =>
  read(line, "cowrt", "size", engine) / read(line, below, "size", engine);

/** @type {(read: Reader, line: string) => number} */
const timePerByte = (read, line) =>
  read(line, "cowrt", "us", TOOLS) / read(line, "cowrt", "size", TOOLS);

/** @type {(line: string, contender: string) => Value} */
const memory = (line, contender) => (read) => read(line, contender, "memory");

/**
 * The collector's and the scheduler's targets, which hold on each engine.
 * @param {string} engine
 * @returns {Target[]}
 */
function targetsOn(engine) {
  /** @type {(line: string, contender: string, figure?: Figure) => Value} */
  const own = (line, contender, figure) => (read) => read(line, contender, figure, engine);
  /** @type {(line: string, contender: string, host: string) => Value} */
  const peer = (line, contender, host) => (read) => read(line, contender, "us", host);
  /** @type {(above: Value, below: Value, scale?: number) => Value} */
  const over = (above, below, scale = 1) => (read) => (scale * above(read)) / below(read);
  return [
    atMost(
      "trees, layouts: time against JavaScript on V8",
      over(own("trees", "layouts"), peer("trees", "js", "node")),
      1,
    ),
    atMost("trees, layouts: memory", own("trees", "layouts", "memory"), 32e6, bytes),
    atMost("churn: time against malloc and free", times("churn", "cowrt", "malloc", engine), 1.25),
    atMost("churn: memory", own("churn", "cowrt", "memory"), 240e6, bytes),
    atMost(
      "churn, barriers: time against malloc and free",
      times("churn", "barriers", "malloc", engine),
      1.4,
    ),
    atMost("churn, barriers: memory", own("churn", "barriers", "memory"), 260e6, bytes),
    atMost("churn, barriers: longest stall", own("churn", "barriers", "stall_us"), 2000, duration),
    atMost(
      "trees-old, barriers: time against trees",
      over(own("trees-old", "barriers"), own("trees", "barriers")),
      1.3,
    ),
    atMost("Nim's trees: time against ORC", times("trees", "nim", "nim-orc", engine), 1),
    atMost("sizes: memory", own("sizes", "cowrt", "memory"), 135e6, bytes),
    atMost(
      "phases: memory against malloc and free",
      over(own("phases", "cowrt", "memory"), own("phases", "malloc", "memory")),
      2,
    ),
    atMost(
      "interior: time for an object's last bytes against its first",
      over(own("interior-last", "cowrt"), own("interior-first", "cowrt")),
      1.5,
    ),
    ...["pingpong", "pingpong-deep", "sieve", "spawn"].map((line) =>
      atMost(
        `${line}: time against native Go`,
        over(own(line, "cowrt"), peer(line, "go-native", "native")),
        1,
      ),
    ),
    ...["trees", "pingpong", "pingpong-deep"].map((line) =>
      atMost(`${line}: Rust's time against C's`, times(line, "rust", "cowrt", engine), 1.2),
    ),
    atMost("owners: time against Rc", times("owners-large", "rust", "rc", engine), 4),
    atMost(
      "owners: time for each node at ten times the size",
      over(own("owners-large", "rust"), own("owners", "rust"), 1 / 10),
      1.5,
    ),
    atMost("million: memory", own("million", "cowrt", "memory"), 512e6, bytes),
    // Linear is 1. The rest is room for caches; quadratic would be 10.
    atMost(
      "million: time for each goroutine against spawn",
      over(own("million", "cowrt"), own("spawn", "cowrt"), PARKED_GOROUTINES / MILLION),
      1.5,
    ),
    atMost(
      "fairness: mean lateness of timers",
      own("fairness", "cowrt", "mean_late_us"),
      25,
      duration,
    ),
    atMost(
      "preempted: time against loop, uninstrumented",
      over(own("preempted", "cowrt"), own("loop", "plain")),
      1.25,
    ),
  ];
}

/**
 * The pass's targets that hold on each engine.
 * @param {string} engine
 * @returns {Target[]}
 */
function passTargetsOn(engine) {
  /** @type {(line: string) => Value} */
  const againstPlain = (line) => times(line, "cowrt", "plain", engine);
  const kernels = Object.keys(CHECKS.kernels);
  /** @type {Value} */
  const mean = (read) =>
    kernels.reduce((product, line) => product * againstPlain(line)(read), 1) ** (1 / kernels.length);
  return [
    ...PROGRAMS.map((line) => atMost(`${line}: time against plain`, againstPlain(line), 1.2)),
    atMost(`${COMPILING}: time against plain`, againstPlain(COMPILING), 1.6),
    ...kernels.map((line) => atMost(`kernel ${line}: time against plain`, againstPlain(line), 1.3)),
    atMost("kernels: geometric mean of those", mean, 1.15),
    atMost("vm: time against no collector", times("vm", "cowrt", "nogc", engine), 1.15),
  ];
}

/** @type {(targets: (engine: string) => Target[]) => Target[]} */
const onBothEngines = (targets) => [
  ...targets("wasmtime"),
  ...targets("node").map((target) => ({ ...target, title: `${target.title}, on Node` })),
];

/** @type {(figure: Figure) => Value} */
const growthOfVm = (figure) => (read) => {
  const [smaller, larger] = OPCODES.slice(-2).map(
    (count) => read(vmLine(count), "cowrt", figure, TOOLS) / count,
  );
  return larger / smaller;
};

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
  ...onBothEngines(targetsOn),
  atLeast("LLGo trees: speed against Go's wasm port", times("trees", "go", "llgo"), 3),
  atMost("LLGo churn: time against Go's wasm port", times("churn", "llgo", "go"), 2),
  atMost("LLGo churn: memory", memory("churn", "llgo"), 700e6, bytes),
  ...onBothEngines(passTargetsOn),
  atMost("setjmp: time against wasm exceptions, on Node", times("setjmp", "cowrt", "exceptions", "node"), 1.5),
  atMost("sqlite: size against plain", sizes("sqlite", "plain"), 1.45),
  ...PROGRAMS.map((line) => atMost(`${line}: size against Asyncify's`, sizes(line, "asyncify"), 1)),
  ...OPCODES.map(vmLine).map((line) =>
    atMost(`${line}: size against no collector`, sizes(line, "nogc", TOOLS), 1.5),
  ),
  atMost("instrumenting SQLite: time", (read) => read("SQLite", "cowrt", "us", TOOLS), 2e6, duration),
  atLeast(
    "instrumenting SQLite: speed of the whole link against wasm-opt",
    times("SQLite", "asyncify", "cowrt", TOOLS),
    10,
  ),
  // Linear is 1. The rest is room for noise and caches; quadratic would be the number of copies.
  atMost(
    "instrumenting: time for each byte, many copies of SQLite against one",
    (read) => timePerByte(read, "copies of SQLite") / timePerByte(read, "all of SQLite"),
    1.25,
  ),
  // Quadratic would be 4.
  atMost("the VM's `run`: size for each opcode, at four times as many", growthOfVm("size"), 1.25),
  atMost("instrumenting the VM: time for each opcode, at four times as many", growthOfVm("us"), 1.25),
];

/** @param {Result[]} results */
export function targetTable(results) {
  /** @type {Reader} */
  const read = (line, contender, figure = "us", engine = "wasmtime") =>
    results.find(
      (found) => found.line === line && found.contender === contender && found.engine === engine,
    )?.[figure] ?? NaN;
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
