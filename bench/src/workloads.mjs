// The workloads, and the result lines that any version of one must print.

/** The check of each workload in `workloads/scheduler/` that Go has too. */
const SCHEDULER_CHECKS = {
  defer: 2495374144,
  mutex: 3455057600,
  timers: 704982704,
  deepcall: 938411296,
  spawntree: 1783293664,
  generator: 1525334592,
  select4: 1785793664,
  seltime: 1783293664,
  buffered: 823511872,
  pool: 2973005867,
  spawnfan: 2839207360,
  locals: 483198416,
  recover: 2028822816,
  "defer-in-frame": 2495374144,
};

export const SCHEDULER = Object.keys(SCHEDULER_CHECKS);

/** The check of each of the Rust interpreter's programs. */
const LISP_CHECKS = { "lisp-calls": 832040, "lisp-cycles": 200000, "lisp-live": 832040, "lisp-strings": 5000, "lisp-trees": 100 };

export const LISP = Object.keys(LISP_CHECKS);

/** Those that share a Rust program, which takes the workload's name as its argument. */
export const NAMED = ["crowd", ...LISP];

/**
 * For each program, the check of each line that it prints.
 * @type {Record<string, Record<string, number>>}
 */
export const CHECKS = {
  loop: { loop: 190829569 },
  calls: { calls: 39088169 },
  trees: { trees: 34847678 },
  "trees-old": { "trees-old": 34847678 },
  sizes: { sizes: 2084397 },
  phases: { phases: 3584 },
  interior: { "interior-first": 17177216, "interior-last": 17177216 },
  owners: { owners: 5824504, "owners-large": 58391985 },
  crowd: { crowd: 42001312 },
  churn: { churn: 3185620894 },
  "churn-large": { "churn-large": 1224237290 },
  splay: { splay: 1910612791 },
  "splay-large": { "splay-large": 1720585593 },
  request: { request: 516217182 },
  "request-large": { "request-large": 1731826464 },
  hashmap: { hashmap: 1247883754 },
  strings: { strings: 4213942746 },
  arrays: { arrays: 243160067 },
  tables: { tables: 1713883192 },
  interp: { interp: 1346269 },
  mpair: { mpair: 15000000 },
  msmall: { msmall: 2677674962 },
  mlarge: { mlarge: 3728011874 },
  mrealloc: { mrealloc: 522501096 },
  mtree: { mtree: 8388606 },
  pingpong: { pingpong: 1000000, "pingpong-deep": 1000072 },
  sieve: { sieve: 27449 },
  spawn: { spawn: 704982704 },
  million: { million: 1783293664 },
  preempted: { preempted: 3311367170 },
  fairness: { fairness: 4 },
  ...Object.fromEntries(Object.entries({ ...SCHEDULER_CHECKS, ...LISP_CHECKS }).map(([name, check]) => [name, { [name]: check }])),
  output: { printf: 6288890, flush: 298890 },
  sqlite: { sqlite: 854040661 },
  lua: { lua: 513907084 },
  zlib: { zlib: 197617728 },
  xz: { xz: 2966057237 },
  threads: { "create-join": 1249975000, "hand-over": 200000 },
  kernels: {
    sum: 2690788672,
    matmul: 126750,
    copy: 191159624,
    scan: 483948960,
    bytesieve: 10536000,
    indirect: 1383855104,
    qsort: 1507841204,
    tak: 270,
    args4: 4179056304,
    vla: 2499510336,
    frames: 31456,
    switch: 863874048,
  },
  jumps: { setjmp: 2372190720, longjmp: 2461463040 },
  vm: { vm: 100000001 },
  deep: { staying: 42656, descending: 4060000000 },
};

export const WORKLOADS = Object.keys(CHECKS);

/** The workloads that use only `malloc` and `free`. */
export const MALLOCS = ["mpair", "msmall", "mlarge", "mrealloc", "mtree"];

/** @type {Record<string, number>} how many goroutines or nodes a line makes */
export const COUNTS = { spawn: 100_000, million: 1_000_000, owners: 530_000, "owners-large": 5_300_000 };

/**
 * Reads lines of the form `NAME check N us T [KEY VALUE]...`, and verifies the checks. Each line
 * also gets the key `memory`, if the engine printed the size of linear memory at exit.
 * @param {string} workload
 * @param {string} output
 * @returns {import("./measure.mjs").Figures} by the line's name and the key, as in `churn stall_us`
 * @throws if a line is missing or its check is wrong
 */
export function parseOutput(workload, output) {
  const memory = output.match(/^cowrt: (memory \d+) bytes$/m)?.[1] ?? "";
  const figures = Object.entries(CHECKS[workload]).flatMap(([line, expected]) => {
    const [, check, rest] = output.match(RegExp(`^${line} check (\\d+) (us .*)`, "m")) ?? [];
    if (Number(check) !== expected) throw new Error(`expected "${line} check ${expected}", got:\n${output}`);
    const pairs = [...`${rest} ${memory}`.matchAll(/(\w+) (-?\d+)/g)];
    return pairs.map(([, key, value]) => [`${line} ${key}`, Number(value)]);
  });
  return Object.fromEntries(figures);
}
