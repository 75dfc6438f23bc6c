// How long it takes to instrument SQLite and the VM, and how that grows with their size.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { elapsed, execute } from "./command.mjs";
import { asyncify, CONTENDERS } from "./contenders.mjs";
import { OUTPUT } from "./paths.mjs";
import { linkProgram, objectsOf } from "./programs.mjs";
import { functionSize, strippedSize } from "./sizes.mjs";
import { OPCODES, vmLink } from "./vm.mjs";

/** @typedef {import("./build.mjs").Job} Job */
/** @typedef {import("./measure.mjs").Result} Result */
/** @typedef {import("./options.mjs").Options} Options */

/** What these results have for an engine. */
export const TOOLS = "tools";

/** The larger module has this many copies of SQLite. */
export const COPIES = 8;

/** @param {number} opcodes */
export const vmLine = (opcodes) => `the VM's \`run\`, ${opcodes} opcodes`;

/**
 * Copies of SQLite's object that can be linked beside it: all its symbols start alike, and another
 * start of the same length leaves the file valid.
 */
function renamedCopies() {
  const bytes = readFileSync(objectsOf("sqlite")[1] ?? "", "latin1");
  return Array.from({ length: COPIES - 1 }, (_, index) => {
    const file = join(OUTPUT, `sqlite.copy${index}.o`);
    writeFileSync(file, bytes.replaceAll("sqlite3", `copy${index}_3`), "latin1");
    return file;
  });
}

/**
 * @typedef {object} Step
 * @property {string} line
 * @property {string} contender
 * @property {() => unknown} run writes the module
 * @property {(file: string) => number} sizeOf
 */

/** @type {(options: Options, file: string) => Step[]} */
function sqliteSteps({ contenders }, file) {
  /** @type {(line: string, ...options: string[]) => Step} */
  const link = (line, ...options) => {
    const run = () => linkProgram("sqlite", file, "--polls=all", ...options);
    return { line, contender: "cowrt", run, sizeOf: strippedSize };
  };
  const steps = [
    link("SQLite"),
    link("all of SQLite", "--no-gc-sections"),
    link("copies of SQLite", "--no-gc-sections", ...renamedCopies()),
  ];
  if (contenders.includes("asyncify") && !CONTENDERS.asyncify?.missing) {
    const plain = join(OUTPUT, "timed.plain.wasm");
    linkProgram("sqlite", plain);
    const run = () => execute(asyncify(plain, file));
    steps.push({ line: "SQLite", contender: "asyncify", run, sizeOf: strippedSize });
  }
  return steps;
}

/** @type {(options: Options, file: string) => Step[]} */
function vmSteps({ contenders, timeoutSeconds }, file) {
  const wanted = ["cowrt", "nogc"].filter((contender) => contenders.includes(contender));
  return OPCODES.flatMap((count) => {
    console.error(`building vm with ${count} opcodes`);
    return wanted.map((contender) => {
      const command = vmLink(contender, file, count);
      const run = () => execute(command, { timeoutSeconds });
      return { line: vmLine(count), contender, run, sizeOf: () => functionSize(file, "run") };
    });
  });
}

/**
 * cowrt's time is that of the whole link: clang's driver, wasm-ld, the pass and validation.
 * @param {Options} options
 * @param {Map<Job, string>} failures gets the steps that fail
 * @returns {Result[]} the best of the rounds; none unless SQLite or the VM on cowrt was asked for
 */
export function measureInstrumenting(options, failures) {
  const { workloads, contenders, rounds } = options;
  const file = join(OUTPUT, "timed.wasm");
  const results = [];
  for (const [workload, steps] of Object.entries({ sqlite: sqliteSteps, vm: vmSteps })) {
    if (!workloads.includes(workload) || !contenders.includes("cowrt")) continue;
    for (const { line, contender, run, sizeOf } of steps(options, file)) {
      console.error(`instrumenting ${line}: ${contender}`);
      const job = { workload, contender, engine: TOOLS, command: [] };
      try {
        const us = Math.min(...Array.from({ length: rounds }, () => elapsed(run).us));
        results.push({ ...job, line, us, size: sizeOf(file) });
      } catch (error) {
        failures.set(job, `${line}: ${error instanceof Error ? error.message : error}`);
      }
    }
  }
  return results;
}
