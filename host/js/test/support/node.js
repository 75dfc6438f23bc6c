// Runs a program in a Node of its own, which must end by itself.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

import { ROOT } from "./guests.js";

const SETTINGS = { cwd: ROOT, timeout: 120_000, killSignal: "SIGKILL" };

export function runNode(args, options = {}) {
  const settings = { ...SETTINGS, encoding: "utf8", maxBuffer: Infinity };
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

/** Types the next of `lines` after each piece of output, and never closes the input. */
export async function converse(program, args, lines, options = {}) {
  const [child, answers] = [spawn(program, args, { ...SETTINGS, ...options }), []];
  child.stdout.on("data", (chunk) => child.stdin.write(lines[answers.push(String(chunk)) - 1] ?? ""));
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { status, answers, stderr };
}
