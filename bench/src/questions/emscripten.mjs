// Programs that Emscripten builds: plain, with Asyncify, with JSPI and with cowrt.
import { statSync } from "node:fs";
import { join } from "node:path";

import { COWRT } from "../build.mjs";
import { execute, findProgram } from "../command.mjs";
import { bytes } from "../format.mjs";
import { bestOf } from "../measure.mjs";
import { allows } from "../options.mjs";
import { OUTPUT, SOURCES } from "../paths.mjs";
import { sourcesOf } from "../programs.mjs";
import { row } from "../report.mjs";
import { parseOutput } from "../workloads.mjs";

const WAITS = 200_000;

/** Lua's errors are jumps, which a plain build makes fastest with wasm's exceptions. Asyncify cannot have those. */
const BUILDS = {
  plain: ["emcc", "-sSUPPORT_LONGJMP=wasm"],
  Asyncify: ["emcc", "-DWAITS", "-sASYNCIFY", "-sASYNCIFY_STACK_SIZE=65536"],
  JSPI: ["emcc", "-DWAITS", "-sJSPI"],
  cowrt: [COWRT, "emcc", "-DWAITS"],
};

/** @type {Record<string, (keyof BUILDS)[]>} */
const PEERS = { sqlite: ["plain", "Asyncify"], lua: ["plain", "Asyncify"], deep: ["Asyncify", "JSPI"] };

/**
 * @param {string} workload
 * @param {keyof BUILDS} build
 * @param {import("../options.mjs").Options} options
 * @returns {Promise<import("../measure.mjs").Trial>}
 */
async function trialOf(workload, build, options) {
  console.error(`building ${workload} with ${build}`);
  const { flags, sources } = workload === "deep" ? { flags: [], sources: [] } : await sourcesOf(workload);
  const driver = workload === "deep" ? "emscripten/deep.c" : `c/${workload}.c`;
  const name = join(OUTPUT, `${workload}.${build}.em`);
  const common = ["-O2", "-sALLOW_MEMORY_GROWTH", "-o", `${name}.cjs`];
  await execute([...BUILDS[build], ...flags, driver, ...sources, ...common], { cwd: SOURCES });
  const size = statSync(`${name}.wasm`).size;
  return async () => ({ size, ...parseOutput(workload, (await execute(["node", `${name}.cjs`], options)).output) });
}

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  if (!findProgram("emcc")) return console.error("skipping Emscripten: emcc is not on the PATH"), [];
  /** @type {Record<string, import("../measure.mjs").Trial>} */
  const trials = {};
  for (const [workload, peers] of Object.entries(PEERS).filter(([workload]) => allows(options, { workload }))) {
    for (const build of /** @type {const} */ (["cowrt", ...peers]))
      trials[`${workload} ${build}`] = await trialOf(workload, build, options);
  }
  const read = await bestOf(trials, options);
  /** @type {(workload: string, figure: string, heading: import("../report.mjs").Heading, count?: number) => ReturnType<typeof row>} */
  const compare = (workload, figure, heading, count = 1) => {
    const [own, peer] = ["cowrt", heading.against].map((build) => read(`${workload} ${build}`, figure) / count);
    return row(heading, { Node: { own, peer } });
  };
  const programs = ["sqlite", "lua"].flatMap((name) => [
    compare(name, `${name} us`, { title: `${name}: time`, against: "plain", times: 1.2 }),
    compare(name, `${name} us`, { title: `${name}: time`, against: "Asyncify", times: 1 }),
    compare(name, "size", { title: `${name}: size`, against: "Asyncify", times: 1, show: bytes }),
  ]);
  const waits = Object.entries({ Asyncify: 0.2, JSPI: 1 }).flatMap(([against, times]) => [
    compare("deep", "staying us", { title: "a wait under 200 frames", against, times }, WAITS),
    compare("deep", "descending us", { title: "200 calls, a wait and 200 returns", against }, WAITS),
  ]);
  return [[...programs, ...waits].flat()];
}
