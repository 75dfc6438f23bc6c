// What observing costs, off and on, each figure against the same run without it.
import { mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";

import { execute } from "../src/command.mjs";
import { bytes, duration, ratio, table } from "../src/format.mjs";
import { COWRT, OUTPUT, ROOT, SOURCES } from "../src/paths.mjs";
import { parseOutput } from "../src/workloads.mjs";

const USAGE = "usage: bench/observing/run [--rounds N] [off] [cpu] [snapshots]";
const WORKLOADS = ["loop", "calls", "trees", "pingpong", "sieve"];

const here = (/** @type {string} */ name) => join(ROOT, "bench/observing", name);
const output = (/** @type {string} */ name) => join(OUTPUT, `observing-${name}`);

/** @type {(title: string, value: number, bound: number, note?: string) => string[]} */
const row = (title, value, bound, note = "") =>
  [title, `at most ${ratio(bound)}`, ratio(value) + note, value <= bound ? "met" : "**missed**"];

/** @type {(name: string, source: string, ...flags: string[]) => string} */
function build(name, source, ...flags) {
  execute([COWRT, "cc", "-O3", "--polls=all", ...flags, source, "-o", output(`${name}.wasm`)]);
  return output(`${name}.wasm`);
}

/** @type {(workload: string, ...flags: string[]) => string} */
const buildWorkload = (workload, ...flags) =>
  build(workload + flags.join(""), join(SOURCES, `cowrt/${workload}.c`), ...flags);

/**
 * The best time of the first command over that of the second, as the workload itself measures them.
 * @param {string} workload
 * @param {number} rounds
 * @param {string[][]} commands
 */
function compare(workload, rounds, commands) {
  const best = commands.map(() => Infinity);
  for (let round = 0; round < rounds; round++) {
    commands.forEach((command, at) => {
      best[at] = Math.min(best[at], parseOutput(workload, execute(command)).get(workload)?.us ?? NaN);
    });
  }
  return best[0] / best[1];
}

/** @typedef {(rounds: number) => string[][]} Measurement gives rows of the table */

/** @type {Measurement} */
function off(rounds) {
  const rows = WORKLOADS.map((workload) => {
    const commands = [[], ["--no-observe"]].map((flags) => [COWRT, "run", buildWorkload(workload, ...flags)]);
    return row(`${workload}: switched off, against left out`, compare(workload, rounds, commands), 1.01);
  });
  for (const [workload, title] of [["loop", "without"], ["trees", "with"]]) {
    const [whole, without] = [["-s"], ["-s", "--no-observe"]].map((flags) => statSync(buildWorkload(workload, ...flags)).size);
    rows.push([`code that can be left out, ${title} collected objects`, "", bytes(whole - without), ""]);
  }
  return rows;
}

/** @type {Measurement} */
const cpu = (rounds) =>
  WORKLOADS.flatMap((workload) => {
    const module = buildWorkload(workload);
    const node = [process.execPath, here("command.mjs"), module];
    const engines = {
      Wasmtime: [[COWRT, "run", "--cpu-profile", output("cpu"), module], [COWRT, "run", module]],
      Node: [[...node, "profiled"], node],
    };
    return Object.entries(engines).map(([engine, commands]) =>
      row(`${workload} on ${engine}: with a CPU profile`, compare(workload, rounds, commands), 1.05),
    );
  });

/** @type {Measurement} */
function snapshots(rounds) {
  /** @type {(module: string, ...options: string[]) => { us: number, peak: number }} */
  function measure(module, ...options) {
    const runs = Array.from({ length: rounds }, () =>
      execute(["time", "-f", "%e %M", COWRT, "run", ...options, module]).trim().split(/\s+/).slice(-2).map(Number),
    );
    const [seconds, kibibytes] = [0, 1].map((at) => Math.min(...runs.map((run) => run[at])));
    return { us: seconds * 1e6, peak: kibibytes * 1024 };
  }
  const [small, large] = [1e6, 1e7].map((length) => {
    const module = build(`list-${length}`, here("list.c"), `-DLENGTH=${length}`);
    const [plain, taken] = [measure(module), measure(module, "--heap-snapshot", output("heap"))];
    rmSync(output("heap"));
    return { us: taken.us - plain.us, plain, taken };
  });
  const { plain, taken } = large;
  return [
    row("a snapshot of 10 million objects: time for each, against 1 million", large.us / small.us / 10, 1.5, `: ${duration(large.us)}`),
    row("its peak memory, against the run without it", taken.peak / plain.peak, 1.99, `: ${bytes(taken.peak)}`),
  ];
}

/** @type {Record<string, Measurement>} */
const MEASUREMENTS = { off, cpu, snapshots };

const { values, positionals } = parseArgs({ allowPositionals: true, options: { rounds: { type: "string" } } });
const rounds = Number(values.rounds ?? 5);
if (!(rounds >= 1) || !positionals.every((name) => Object.hasOwn(MEASUREMENTS, name))) {
  console.error(USAGE);
  process.exit(2);
}

mkdirSync(OUTPUT, { recursive: true });
const names = positionals.length > 0 ? positionals : Object.keys(MEASUREMENTS);
const rows = names.flatMap((name) => MEASUREMENTS[name](rounds));
console.log(`The best of ${rounds}.\n`);
console.log(table(["Figure", "Target", "Measured", "Verdict"], rows));
