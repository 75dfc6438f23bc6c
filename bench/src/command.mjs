// Finding and running other programs.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { ROOT } from "./paths.mjs";

/** These tune cowrt and its peers. No program inherits them, so that all run on default settings. */
const UNSET = { COWRT: undefined, GOGC: undefined, GOMEMLIMIT: undefined, NODE_OPTIONS: undefined };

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
 * @typedef {object} Run
 * @property {string} stdout
 * @property {string} output its standard output, then its standard error
 * @property {number} us its wall time
 */

/**
 * Runs a command to its end.
 * @param {string[]} argv
 * @param {{ cwd?: string, env?: Record<string, string>, timeoutSeconds?: number }} [options]
 * @returns {Promise<Run>} rejects if it cannot start, fails or runs out of time
 */
export function execute([program, ...args], { cwd = ROOT, env, timeoutSeconds = 0 } = {}) {
  const limits = { maxBuffer: Infinity, timeout: timeoutSeconds * 1000 };
  // A guest that never yields also keeps Node from handling a gentler signal than 9.
  const options = { cwd, env: { ...process.env, ...UNSET, ...env }, killSignal: 9, ...limits };
  const start = performance.now();
  return new Promise((resolve, reject) =>
    execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve({ stdout, output: stdout + stderr, us: (performance.now() - start) * 1e3 });
      const failure = `${program} ended with ${error.signal ?? error.code}\n${stderr}`.trim();
      reject(new Error(error.killed ? `no result in ${timeoutSeconds} s` : failure));
    }),
  );
}

/**
 * Runs a command under a timer, whose figures are the last line of standard error. The time limit is
 * inside the timer, because killing that would leave the command running.
 * @param {string[]} timer
 * @param {string[]} command
 * @param {{ timeoutSeconds: number }} options
 * @returns {Promise<Run & { figures: number[] }>}
 */
export async function executeUnder(timer, command, { timeoutSeconds }) {
  const limit = ["timeout", "--foreground", "--verbose", "--signal=KILL", `${timeoutSeconds}`];
  const run = await execute([...timer, ...limit, ...command], { env: { LC_ALL: "C" } });
  return { ...run, figures: run.output.trim().split("\n").slice(-1)[0].split(" ").map(Number) };
}
