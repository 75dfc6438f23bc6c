// What runs a built workload.
import { join } from "node:path";
import process from "node:process";

import { COWRT, ROOT } from "./paths.mjs";

/** @typedef {"wasm" | "js" | "native"} Format */

/**
 * @typedef {object} Engine
 * @property {string} title
 * @property {Partial<Record<Format, string[]>>} runs the command for each format, without the file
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
  },
  native: { title: "Native, one thread", runs: { native: ["env", "GOMAXPROCS=1", "GC_MARKERS=1"] } },
};
