// What observing costs, off and on, each figure against the same run without it.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs, promisify } from "node:util";

import { execute } from "../src/command.mjs";
import { bytes, duration, ratio, table } from "../src/format.mjs";
import { describe, onOneCore, sideBySide, verdict } from "../src/pairs.mjs";
import { COWRT, OUTPUT, ROOT, SOURCES } from "../src/paths.mjs";
import { parseOutput } from "../src/workloads.mjs";

const USAGE = "usage: bench/observing/run [--seconds N] [off] [cpu] [snapshots]";
const SNAPSHOT_ROUNDS = 5;

/** Each with how many of its runs take about a second. */
const WORKLOADS = { loop: 5, calls: 6, trees: 3, pingpong: 6, sieve: 4 };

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

/** @type {(workload: string, variant: string, ...flags: string[]) => string} */
const buildWorkload = (workload, variant, ...flags) =>
  build(`${workload}-${variant}`, join(SOURCES, `cowrt/${workload}.c`), ...flags);

/**
 * The instructions of a module's own machine code in a run on Wasmtime: those without a symbol.
 * @param {string} workload
 * @param {string} module
 */
async function instructions(workload, module) {
  const counts = `${module}.counts`;
  const options = ["--tool=cachegrind", "--cache-sim=no", `--cachegrind-out-file=${counts}`];
  const { stdout } = await promisify(execFile)("valgrind", [...options, COWRT, "run", module]);
  parseOutput(workload, stdout);
  const unnamed = readFileSync(counts, "utf8").matchAll(/^fn=\?\?\?\n\d+ (\d+)$/gm);
  return [...unnamed].reduce((sum, [, count]) => sum + Number(count), 0);
}

/** @typedef {(seconds: number) => Promise<string[][]>} Measurement gives rows of the table */

/** @type {Measurement} */
async function off() {
  const rows = [];
  for (const workload of Object.keys(WORKLOADS)) {
    const modules = [buildWorkload(workload, "whole"), buildWorkload(workload, "without", "--no-observe")];
    const [whole, without] = await Promise.all(modules.map((module) => instructions(workload, module)));
    const figure = whole / without;
    const title = `${workload}: instructions switched off, against left out`;
    rows.push([title, "at most 1.01x", `${figure.toFixed(4)}x`, figure <= 1.01 ? "met" : "**missed**"]);
  }
  for (const [workload, title] of [["loop", "without"], ["trees", "with"]]) {
    const [whole, without] = [["-s"], ["-s", "--no-observe"]].map(
      (flags) => statSync(buildWorkload(workload, "stripped", ...flags)).size,
    );
    rows.push([`code that can be left out, ${title} collected objects`, "", bytes(whole - without), ""]);
  }
  return rows;
}

/** @type {Measurement} */
async function cpu(seconds) {
  const rows = [];
  for (const [workload, times] of Object.entries(WORKLOADS)) {
    const repeats = ["-Dmain=workload", "-Wno-return-type", `-DTIMES=${times}`, here("repeat.c")];
    const module = buildWorkload(workload, "repeated", ...repeats);
    const node = [process.execPath, here("command.mjs"), module];
    /** @type {Record<string, (lane: number) => [string[], string[]]>} */
    const engines = {
      Wasmtime: (lane) => [[COWRT, "run", "--cpu-profile", output(`cpu-${lane}`), module], [COWRT, "run", module]],
      Node: () => [[...node, "profiled"], node],
    };
    // Both fill Wasmtime's cache.
    await onOneCore(engines.Wasmtime(0));
    for (const [engine, commands] of Object.entries(engines)) {
      const check = (/** @type {string} */ subject, /** @type {string} */ base) =>
        [subject, base].forEach((each) => parseOutput(workload, each));
      const figure = await sideBySide(commands, seconds, check);
      rows.push([`${workload} on ${engine}: with a CPU profile`, "at most 1.05x", describe(figure), verdict(figure, 1.05)]);
    }
  }
  return rows;
}

/** @type {Measurement} */
async function snapshots() {
  /** @type {(module: string, ...options: string[]) => { us: number, peak: number }} */
  function measure(module, ...options) {
    const runs = Array.from({ length: SNAPSHOT_ROUNDS }, () =>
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

const { values, positionals } = parseArgs({ allowPositionals: true, options: { seconds: { type: "string" } } });
const seconds = Number(values.seconds ?? 10);
if (!(seconds >= 0) || !positionals.every((name) => Object.hasOwn(MEASUREMENTS, name))) {
  console.error(USAGE);
  process.exit(2);
}

mkdirSync(OUTPUT, { recursive: true });
const rows = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(MEASUREMENTS))
  rows.push(...(await MEASUREMENTS[name](seconds)));
console.log(table(["Figure", "Target", "Measured", "Verdict"], rows));
