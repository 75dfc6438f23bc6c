#!/usr/bin/env node
// Runs a WASI p1 command on stock node:wasi, as `cowrt run` does on Wasmtime.
// It neither imports "node:process" nor touches its streams, which would make pipes non-blocking.
import { readFileSync, writeSync } from "node:fs";
import v8 from "node:v8";

const USAGE = "usage: run-node.mjs [--stats] app.wasm [args]";
const FATAL_STATUS = 2;

// node:wasi's calls report their allocations to V8, which may then collect. Before Node 24 that is
// not allowed in a fast API call, and crashes the process once a guest's memory has grown a lot.
if (parseInt(process.versions.node) < 24) v8.setFlagsFromString("--no-turbo-fast-api-calls");

/**
 * Writes at once, so that the line keeps its place among the guest's own.
 * @param {string} message
 */
function report(message) {
  writeSync(2, `cowrt: ${message}\n`);
}

/** Loads node:wasi without the warning that it is experimental; other warnings still print. */
async function importWasi() {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning");
  process.on("warning", (warning) => {
    if (warning.name !== "ExperimentalWarning") printers.forEach((print) => print(warning));
  });
  return import("node:wasi");
}

/**
 * @param {unknown} error what the guest's `_start` threw
 * @returns {string} its cause and backtrace
 */
function describeTrap(error) {
  if (!(error instanceof Error)) return String(error);
  const overflow = error instanceof RangeError && error.message.includes("call stack");
  const frames = (error.stack ?? "").split("\n").filter((line) => line.includes("wasm://"));
  return [overflow ? "stack overflow" : `trap: ${error.message}`, ...frames].join("\n");
}

/**
 * @param {string[]} argv
 * @returns {Promise<number>} the exit status
 */
async function main(argv) {
  const stats = argv[0] === "--stats";
  const args = argv.slice(stats ? 1 : 0);
  const [path] = args;
  if (path === undefined) {
    report(USAGE);
    return FATAL_STATUS;
  }
  const { WASI } = await importWasi();
  const env = process.env.COWRT === undefined ? {} : { COWRT: process.env.COWRT };
  const wasi = new WASI({ version: "preview1", args, env, returnOnExit: true });

  let instance;
  try {
    const imports = { wasi_snapshot_preview1: wasi.wasiImport };
    ({ instance } = await WebAssembly.instantiate(readFileSync(path), imports));
  } catch (error) {
    report(`cannot load ${path}: ${error instanceof Error ? error.message : error}`);
    return 1;
  }

  let status;
  try {
    status = wasi.start(instance);
  } catch (error) {
    report(describeTrap(error));
    status = FATAL_STATUS;
  }
  const { memory } = instance.exports;
  if (stats && memory instanceof WebAssembly.Memory) {
    report(`memory ${memory.buffer.byteLength} bytes`);
  }
  return status;
}

process.exitCode = await main(process.argv.slice(2));
