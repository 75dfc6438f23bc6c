// What the command makes of a log or a recording.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { COWRT } from "./guests.js";

/** Gives a directory that goes when the test ends. */
export function temporary(t) {
  const directory = mkdtempSync(join(tmpdir(), "cowrt-"));
  t.after(() => rmSync(directory, { recursive: true }));
  return directory;
}

/** Gives the path of a temporary file with these bytes or their Base64. */
export function save(t, bytes) {
  const directory = temporary(t);
  writeFileSync(join(directory, "input"), bytes, "base64");
  return join(directory, "input");
}

export function cowrt(...args) {
  const outcome = spawnSync(COWRT, args, { encoding: "utf8" });
  assert.equal(outcome.status, 0, outcome.stderr);
  assert.doesNotMatch(outcome.stderr, /warning/);
  return outcome;
}

/** Makes a file of a log. Gives its path, and what the command said. */
export function view(t, log, module, option) {
  const input = save(t, log);
  return { file: `${input}.out`, stderr: cowrt("view", input, module, option, `${input}.out`).stderr };
}

/** A function's own share of a summary, and its share with callees. */
export const shares = (summary, name) =>
  new RegExp(`([\\d.]+)% .* ([\\d.]+)%  ${name}$`, "m").exec(summary).slice(1).map(Number);
