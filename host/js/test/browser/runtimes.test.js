// The package on Bun and Deno.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { temporary } from "../support/files.js";
import { ROOT, build } from "../support/guests.js";
import { converse } from "../support/node.js";

const SCRIPT = join(ROOT, "host/js/test/pages/runtime.js");
const COMMANDS = {
  bun: ["--no-install", SCRIPT],
  deno: ["run", "--no-lock", "--no-remote", "--allow-read", "--allow-write=.", SCRIPT],
};
const EXPECTED = {
  ticker: 7,
  stopped: "TimeoutError",
  wrong: "TypeError",
  replayed: 0,
  trap: ["TrapError", true],
  imports: [4950, 15, 7],
  copied: 0,
};

for (const [name, args] of Object.entries(COMMANDS)) {
  test(`calls, imports, files, input and replay on ${name}`, async (t) => {
    const cwd = temporary(t);
    for (const guest of ["calls", "imports", "system", "input"]) copyFileSync(build(guest), join(cwd, `${guest}.wasm`));
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1", DENO_DIR: join(cwd, "cache"), DO_NOT_TRACK: "1" };
    assert.deepEqual(await converse(join(ROOT, "node_modules/.bin", name), args, ["21\n", "quit\n"], { cwd, env }), {
      status: 0,
      answers: ["?\n", "42\n"],
      stderr: `${JSON.stringify(EXPECTED)}\n`,
    });
    assert.ok(readFileSync(join(cwd, "copy")).equals(readFileSync(build("system"))));
  });
}
