// What observing costs, off and on, each figure against the same run without it.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { COWRT, cowrt } from "../build.mjs";
import { execute, executeUnder } from "../command.mjs";
import { ENGINES, OWN_HOSTS } from "../engines.mjs";
import { bytes } from "../format.mjs";
import { attempt, bestOf, ratioOfPairs, sideBySide } from "../measure.mjs";
import { allows, workloadsAmong } from "../options.mjs";
import { OUTPUT } from "../paths.mjs";
import { row } from "../report.mjs";
import { parseOutput } from "../workloads.mjs";

/** @typedef {import("../options.mjs").Options} Options */
/** @typedef {import("../format.mjs").Row} Row */

/** @type {Record<string, number>} how many runs of each workload take about a second */
const REPEATS = { loop: 5, calls: 6, trees: 3, pingpong: 6, sieve: 4 };

/** @type {(name: string, ...args: string[]) => Promise<string>} */
const build = (name, ...args) => cowrt("cc", `observing-${name}.wasm`, "-O3", "--polls=all", ...args);

/** @type {(workload: string, options: Options) => Promise<Row[]>} */
async function off(workload, options) {
  /** @param {string[]} flags */
  async function instructions(...flags) {
    const module = await build([workload, ...flags].join(""), ...flags, `cowrt/${workload}.c`);
    const counts = `${module}.counts`;
    const valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", `--cachegrind-out-file=${counts}`];
    parseOutput(workload, (await execute([...valgrind, COWRT, "run", module], options)).stdout);
    // The module's own machine code is that without a symbol.
    const unnamed = readFileSync(counts, "utf8").matchAll(/^fn=\?\?\?\n\d+ (\d+)$/gm);
    return [...unnamed].reduce((sum, [, count]) => sum + Number(count), 0);
  }
  if (!allows(options, { engine: "wasmtime" })) return [];
  console.error(`counting instructions: ${workload}`);
  const [own, peer] = await Promise.all([instructions(), instructions("--no-observe")]);
  const heading = { title: `${workload}, not observed: instructions`, against: "`--no-observe`", times: 1.01 };
  return row(heading, { Wasmtime: { ratio: own / peer, low: own / peer, high: own / peer } });
}

/** @type {(workload: string, options: Options) => Promise<Row[]>} */
async function profiled(workload, options) {
  const repeats = ["-Dmain=workload", "-Wno-return-type", `-DTIMES=${REPEATS[workload]}`, "observing/repeat.c"];
  const module = await build(`${workload}-repeated`, ...repeats, `cowrt/${workload}.c`);
  const columns = [];
  for (const [engine, host] of Object.entries(OWN_HOSTS).filter(([engine]) => allows(options, { engine }))) {
    /** @type {(lane: number) => [string[], string[]]} */
    const commands = (lane) => {
      const file = engine === "wasmtime" ? [join(OUTPUT, `cpu-${lane}`)] : [];
      return [[...host, "--cpu-profile", ...file, module], [...host, module]];
    };
    // Both fill Wasmtime's cache.
    if (engine === "wasmtime") await Promise.all(commands(0).map((command) => execute(command, options)));
    columns.push([ENGINES[engine].title, ratioOfPairs(await sideBySide(workload, commands, options))]);
  }
  const heading = { title: `${workload}, with a CPU profile: time`, against: "no profile", times: 1.05 };
  return row(heading, Object.fromEntries(columns));
}

/** @type {(options: Options) => Promise<Row[]>} */
async function snapshots(options) {
  const [small, large, file] = [1e6, 1e7, join(OUTPUT, "heap")];
  /** @type {Record<string, import("../measure.mjs").Trial>} */
  const trials = {};
  for (const length of [small, large]) {
    const module = await build(`list-${length}`, `-DLENGTH=${length}`, "observing/list.c");
    for (const [name, flags] of Object.entries({ plain: [], snapshot: ["--heap-snapshot", file] })) {
      trials[`${name} ${length}`] = async () => {
        const { us, figures } = await executeUnder(["time", "-f%M"], [COWRT, "run", ...flags, module], options);
        rmSync(file, { force: true });
        return { us, peak: figures[0] * 1024 };
      };
    }
  }
  const read = await bestOf(trials, options);
  /** @param {number} length */
  const timeForEach = (length) => (read(`snapshot ${length}`, "us") - read(`plain ${length}`, "us")) / length;
  const title = `snapshot of ${large / 1e6} million objects`;
  return [
    ...row(
      { title: `${title}: time for each`, against: `${small / 1e6} million`, times: 1.5 },
      { Wasmtime: { own: timeForEach(large), peer: timeForEach(small) } },
    ),
    ...row(
      { title: `${title}: peak memory`, against: "no snapshot", times: 1.99, show: bytes },
      { Wasmtime: { own: read(`snapshot ${large}`, "peak"), peer: read(`plain ${large}`, "peak") } },
    ),
  ];
}

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const rows = [];
  for (const measure of [off, profiled]) {
    for (const workload of workloadsAmong(options, ["trees", "pingpong"], ["loop", "calls", "sieve"])) {
      rows.push(...((await attempt(workload, () => measure(workload, options))) ?? []));
    }
  }
  return [[...rows, ...(allows(options, { engine: "wasmtime" }) ? await snapshots(options) : [])]];
}
