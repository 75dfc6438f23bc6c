// What runs a built workload.
import { join } from "node:path";
import process from "node:process";

import { COWRT, ROOT } from "./paths.mjs";

/** @typedef {"wasm" | "js" | "native"} Format */

/**
 * @typedef {object} Engine
 * @property {string} title
 * @property {Partial<Record<Format, string[]>>} runs the command for each format, without the file
 * @property {string[]} [optimising] options with which it optimises all code before it runs any
 */

/** @type {Record<string, Engine>} */
export const ENGINES = {
  wasmtime: { title: "Wasmtime", runs: { wasm: [COWRT, "run", "--stats"] } },
  node: {
    title: `Node ${process.versions.node}`,
    runs: {
      wasm: [process.execPath, join(ROOT, "scripts/run-node.mjs"), "--stats"],
      js: [process.execPath],
    },
    // Without the last, Node 26 finds nothing to wait for and exits while it compiles.
    optimising: ["--no-liftoff", "--no-wasm-lazy-compilation", "--no-wasm-async-compilation"],
  },
  native: { title: "Native, one thread", runs: { native: ["env", "GOMAXPROCS=1", "GC_MARKERS=1"] } },
};

/**
 * @param {string} engine
 * @param {string[]} command one of its own
 * @returns {string[]} the same, on the optimising tier alone
 */
export function optimising(engine, [program, ...args]) {
  return [program, ...(ENGINES[engine].optimising ?? []), ...args];
}
