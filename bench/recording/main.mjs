// Churn while it is recorded, against its usual time on the same host, and the replays of that.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";

import { execute } from "../src/command.mjs";
import { CONTENDERS } from "../src/contenders.mjs";
import { bytes, duration, ratio, table } from "../src/format.mjs";
import { COWRT, OUTPUT, ROOT } from "../src/paths.mjs";
import { parseOutput } from "../src/workloads.mjs";

const MOST_TIME = 1.1;
const MOST_MEMORY = 260e6;

/** Each recording is replayed on Wasmtime under its own settings, and under others. */
const REPLAYS = ["", "barriers=0,frugal=1"];

const RECORDING = join(OUTPUT, "churn.rec");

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

/** @param {string} output */
function figuresOf(output) {
  const { us = NaN, memory = NaN } = parseOutput("churn", output).get("churn") ?? {};
  return { us, memory };
}

/**
 * The best of each figure, over rounds in which plain and recorded runs take turns.
 * @param {(file: string[]) => string[]} command
 * @param {number} rounds
 */
function measure(command, rounds) {
  const best = { plain: Infinity, recorded: Infinity, memory: 0, line: "" };
  for (let round = 0; round < rounds; round++) {
    best.plain = Math.min(best.plain, figuresOf(execute(command([]))).us);
    const output = execute(command([RECORDING]));
    const { us, memory } = figuresOf(output);
    best.recorded = Math.min(best.recorded, us);
    best.memory = Math.max(best.memory, memory);
    best.line = output.slice(0, output.indexOf("\n") + 1);
  }
  return best;
}

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" } } });
const rounds = Number(values.rounds);
if (!(rounds >= 1)) throw new Error("usage: bench/recording/run [--rounds N]");
mkdirSync(OUTPUT, { recursive: true });

const rows = ["cowrt", "barriers"].flatMap((contender) => {
  const module = join(OUTPUT, `churn-recorded-${contender}.wasm`);
  CONTENDERS[contender]?.build?.("churn", module);
  return Object.entries(HOSTS).map(([host, command]) => {
    const { plain, recorded, memory, line } = measure((file) => command(module, file), rounds);
    const replays = REPLAYS.every((settings) => {
      return execute([COWRT, "replay", RECORDING, module], { env: { COWRT: settings } }) === line;
    });
    const isMet = recorded <= MOST_TIME * plain && memory <= MOST_MEMORY && replays;
    return [
      contender === "barriers" ? "churn, barriers" : "churn",
      host,
      duration(plain),
      ratio(recorded / plain),
      bytes(memory),
      bytes(statSync(RECORDING).size),
      replays ? "the same" : "differ",
      isMet ? "met" : "**missed**",
    ];
  });
});
const targets = [`Recorded, at most ${ratio(MOST_TIME)}`, `Memory, at most ${bytes(MOST_MEMORY)}`];
console.log(table(["Workload", "Host", "Usual", ...targets, "File", "Replays", "Verdict"], rows));
