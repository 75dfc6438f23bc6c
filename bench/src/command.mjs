// Finding and running other programs.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { performance } from "node:perf_hooks";
import process from "node:process";

import { ROOT } from "./paths.mjs";

/**
 * @param {string} name
 * @param {string[]} [first] directories to search before the PATH
 * @returns {string | undefined} the program's path, if it is installed
 */
export function findProgram(name, first = []) {
  const directories = [...first, ...(process.env.PATH ?? "").split(delimiter)];
  return directories.map((directory) => join(directory, name)).find(existsSync);
}

/**
 * Runs a command to its end.
 * @param {string[]} argv
 * @param {{ cwd?: string, env?: Record<string, string>, timeoutSeconds?: number }} [options]
 * @returns {string} its standard output, then its standard error
 * @throws if it cannot start, fails or runs out of time
 */
export function execute([program = "", ...args], { cwd = ROOT, env, timeoutSeconds = 0 } = {}) {
  const { error, status, signal, stdout, stderr } = spawnSync(program, args, {
    cwd,
    env: { ...process.env, ...env },
    encoding: "utf8",
    maxBuffer: Infinity,
    timeout: timeoutSeconds * 1000,
    // A guest that never yields also keeps Node from handling a gentler signal.
    killSignal: "SIGKILL",
  });
  if (error && "code" in error && error.code === "ETIMEDOUT") {
    throw new Error(`no result in ${timeoutSeconds} s`);
  }
  if (error) throw new Error(`cannot run ${program}: ${error.message}`);
  if (status !== 0) throw new Error(`${program} ended with ${signal ?? status}\n${stderr}`.trim());
  return stdout + stderr;
}

/**
 * @template T
 * @param {() => T} work
 * @returns {{ value: T, us: number }} what it gave, and its wall time
 */
export function elapsed(work) {
  const start = performance.now();
  return { value: work(), us: Math.round((performance.now() - start) * 1e3) };
}
