// Churn while it is recorded, against its usual time on the same host, and the replays of that.
import { execFile } from "node:child_process";
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs, promisify } from "node:util";

import { CONTENDERS } from "../src/contenders.mjs";
import { bytes, ratio, table } from "../src/format.mjs";
import { describe, sideBySide, verdict } from "../src/pairs.mjs";
import { COWRT, OUTPUT, ROOT } from "../src/paths.mjs";
import { parseOutput } from "../src/workloads.mjs";

const MOST_TIME = 1.1;
const MOST_MEMORY = 260e6;

/** Each recording is replayed on Wasmtime under its own settings, and under others. */
const REPLAYS = ["", "barriers=0,frugal=1"];

const recording = (/** @type {number} */ lane) => join(OUTPUT, `churn-${lane}.rec`);

/** @type {Record<string, (module: string, file: string[]) => string[]>} `file` may be empty */
const HOSTS = {
  Wasmtime: (module, file) => [
    COWRT,
    "run",
    "--stats",
    ...file.map((it) => `--record=${it}`),
    module,
  ],
  Node: (module, file) => [
    process.execPath,
    join(ROOT, "bench/recording/command.mjs"),
    module,
    ...file,
  ],
};

/**
 * Records churn beside a usual run, again and again. `line` is what the first lane's recording printed.
 * @param {(file: string[]) => string[]} command
 * @param {number} seconds
 */
async function measure(command, seconds) {
  let [memory, line] = [0, ""];
  const time = await sideBySide(
    (lane) => [command([recording(lane)]), command([])],
    seconds,
    (recorded, usual, lane) => {
      parseOutput("churn", usual);
      memory = Math.max(memory, parseOutput("churn", recorded).get("churn")?.memory ?? NaN);
      if (lane === 0) line = recorded.slice(0, recorded.indexOf("\n") + 1);
    },
  );
  return { time, memory, line };
}

/** @type {(module: string, settings: string) => Promise<string>} gives what it prints */
async function replay(module, settings) {
  const env = { ...process.env, COWRT: settings };
  return (await promisify(execFile)(COWRT, ["replay", recording(0), module], { env })).stdout;
}

const { values } = parseArgs({ options: { seconds: { type: "string", default: "0" } } });
const seconds = Number(values.seconds);
if (!(seconds >= 0)) throw new Error("usage: bench/recording/run [--seconds N]");
mkdirSync(OUTPUT, { recursive: true });

const rows = [];
for (const contender of ["cowrt", "barriers"]) {
  const module = join(OUTPUT, `churn-recorded-${contender}.wasm`);
  CONTENDERS[contender]?.build?.("churn", module);
  for (const [host, command] of Object.entries(HOSTS)) {
    const { time, memory, line } = await measure((file) => command(module, file), seconds);
    const outputs = await Promise.all(REPLAYS.map((settings) => replay(module, settings)));
    const replays = outputs.every((output) => output === line);
    rows.push([
      contender === "barriers" ? "churn, barriers" : "churn",
      host,
      describe(time),
      bytes(memory),
      bytes(statSync(recording(0)).size),
      replays ? "the same" : "differ",
      memory <= MOST_MEMORY && replays ? verdict(time, MOST_TIME) : "**missed**",
    ]);
  }
}
const targets = [`Recorded, at most ${ratio(MOST_TIME)}`, `Memory, at most ${bytes(MOST_MEMORY)}`];
console.log(table(["Workload", "Host", ...targets, "File", "Replays", "Verdict"], rows));
