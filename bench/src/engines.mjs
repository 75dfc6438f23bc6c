// What runs a built workload.
import { join } from "node:path";

import { COWRT } from "./build.mjs";
import { HOSTS, ROOT } from "./paths.mjs";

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
    title: "Node",
    runs: {
      wasm: [process.execPath, join(ROOT, "scripts/run-node.mjs"), "--stats"],
      js: [process.execPath],
    },
    // Without the last, Node 26 finds nothing to wait for and exits while it compiles.
    optimising: ["--no-liftoff", "--no-wasm-lazy-compilation", "--no-wasm-async-compilation"],
  },
  native: { title: "Native", runs: { native: ["env", "GOMAXPROCS=1", "GC_MARKERS=1"] } },
};

/** @type {Record<string, string[]>} for each wasm engine, cowrt's own host, which can observe and record */
export const OWN_HOSTS = {
  wasmtime: [COWRT, "run", "--stats"],
  node: [process.execPath, join(HOSTS, "command.mjs")],
};
