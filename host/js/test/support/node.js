// Runs a program in a Node of its own, which must end by itself.
import { spawnSync } from "node:child_process";
import { ROOT } from "./guests.js";

export function runNode(args, options = {}) {
  const settings = {
    cwd: ROOT,
    encoding: "utf8",
    timeout: 120_000,
    killSignal: "SIGKILL",
    maxBuffer: Infinity,
  };
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { ...settings, ...options });
  return { status, stdout, stderr };
}

/** `program` has `load` in scope. */
export function runProgram(program, options) {
  return runNode(
    ["--input-type=module", "-e", `import { load } from "cowrt";\n${program}`],
    options,
  );
}
