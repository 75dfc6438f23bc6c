// How long it takes to instrument SQLite, and how that grows with the size of the module.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { performance } from "node:perf_hooks";

import { strippedSize } from "./build.mjs";
import { execute } from "./command.mjs";
import { asyncify, CONTENDERS } from "./contenders.mjs";
import { OUTPUT } from "./paths.mjs";
import { linkProgram, objectsOf } from "./programs.mjs";

/** @typedef {import("./measure.mjs").Result} Result */

/** What these results have for an engine. */
export const TOOLS = "tools";

/** The larger module has this many copies of SQLite. */
export const COPIES = 8;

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
 * cowrt's time is that of the whole link: clang's driver, wasm-ld, the pass and validation.
 * @param {import("./options.mjs").Options} options
 * @returns {Result[]} the best of the rounds; none unless SQLite on cowrt was asked for
 */
export function measureInstrumenting({ workloads, contenders, rounds }) {
  if (!workloads.includes("sqlite") || !contenders.includes("cowrt")) return [];
  const [plain, file] = [join(OUTPUT, "timed.plain.wasm"), join(OUTPUT, "timed.wasm")];
  /** @type {(...options: string[]) => () => void} */
  const link = (...options) => () => linkProgram("sqlite", file, "--polls=all", ...options);
  /** @type {[line: string, contender: string, run: () => void][]} */
  const steps = [
    ["SQLite", "cowrt", link()],
    ["all of SQLite", "cowrt", link("--no-gc-sections")],
    ["copies of SQLite", "cowrt", link("--no-gc-sections", ...renamedCopies())],
  ];
  if (contenders.includes("asyncify") && !CONTENDERS.asyncify?.missing) {
    linkProgram("sqlite", plain);
    steps.push(["SQLite", "asyncify", () => execute(asyncify(plain, file))]);
  }
  return steps.map(([line, contender, run]) => {
    console.error(`instrumenting ${line}: ${contender}`);
    const times = Array.from({ length: rounds }, () => {
      const start = performance.now();
      run();
      return Math.round((performance.now() - start) * 1e3);
    });
    const figures = { us: Math.min(...times), size: strippedSize(file) };
    return { workload: "sqlite", contender, engine: TOOLS, command: [], line, ...figures };
  });
}
