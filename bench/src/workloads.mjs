// The workloads, and the result lines that any version of one must print.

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
  churn: { churn: 3185620894 },
  pingpong: { pingpong: 1000000, "pingpong-deep": 1000072 },
  sieve: { sieve: 27449 },
  spawn: { spawn: 704982704 },
  million: { million: 1783293664 },
  preempted: { preempted: 3311367170 },
  fairness: { fairness: 4 },
  sqlite: { sqlite: 854040661 },
  lua: { lua: 513907084 },
  zlib: { zlib: 197617728 },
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
};

export const WORKLOADS = Object.keys(CHECKS);

/**
 * The small programs that measure the pass, each with the contender that it is compared with.
 * @type {Record<string, string>}
 */
export const BASELINES = { kernels: "plain", jumps: "exceptions", vm: "nogc" };

/** These have no version in Go. */
export const OWN_WORKLOADS = ["trees-old", "sizes", "phases", "interior", "million", "preempted"];

/** These have a version only in Rust. */
export const RUST_WORKLOADS = ["owners"];

/** How many goroutines `million` has parked at once. */
export const MILLION = 1_000_000;

/** How many goroutines `spawn` has parked at once. */
export const PARKED_GOROUTINES = 100_000;

/**
 * What one line reports. For each figure, less is better.
 * @typedef {object} Figures
 * @property {number} us the time of the work, by the guest's own clock
 * @property {number} [memory] bytes of linear memory at exit
 * @property {number} [stall_us] the longest stall that the program saw
 * @property {number} [mean_late_us] how late its timers were
 */

/**
 * Reads lines of the form `NAME check N us T [KEY VALUE]...`, and verifies the checks.
 * @param {string} workload
 * @param {string} output
 * @returns {Map<string, Figures>} by the line's name
 * @throws if a line is missing or its check is wrong
 */
export function parseOutput(workload, output) {
  const memory = output.match(/^cowrt: memory (\d+) bytes$/m)?.[1];
  const lines = new Map();
  for (const [name, expected] of Object.entries(CHECKS[workload] ?? {})) {
    const [, check, rest = ""] = output.match(RegExp(`^${name} check (\\d+) (us .*)`, "m")) ?? [];
    if (Number(check) !== expected) {
      throw new Error(`expected "${name} check ${expected}", got:\n${output}`);
    }
    const pairs = [...rest.matchAll(/(\w+) (-?\d+)/g)].map(([, key, text]) => [key, Number(text)]);
    if (memory) pairs.push(["memory", Number(memory)]);
    lines.set(name, Object.fromEntries(pairs));
  }
  return lines;
}
