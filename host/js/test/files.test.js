// Files in memory and in real directories, beside Wasmtime's.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Contents } from "../src/system/files/contents.js";
import { temporary } from "./support/files.js";
import { COWRT, build, open } from "./support/guests.js";
import { runProgram } from "./support/node.js";

/** An empty directory, inside one that must stay as it is. */
function scratch(t) {
  const outer = temporary(t);
  mkdirSync(join(outer, "work"));
  return join(outer, "work");
}

async function run(t, name, args, options) {
  let output = "";
  const app = await open(t, name, { args: [name, ...args], stdout: (chunk) => (output += chunk), ...options });
  return { app, status: await app.run(), lines: output.split("\n") };
}

test("random operations have the outcomes that they have on Wasmtime", async (t) => {
  for (let seed = 1; seed <= 12; seed++) {
    const [theirs, ours] = [scratch(t), scratch(t)];
    writeFileSync(join(theirs, ".keep"), "");
    writeFileSync(join(ours, ".keep"), "");
    const command = ["run", "--dir", `${theirs}::/`, build("files"), `${seed}`];
    const expected = execFileSync(COWRT, command, { encoding: "utf8" }).split("\n");
    for (const options of [{ files: { "/.keep": "" } }, { directories: { "/": ours } }]) {
      const { lines } = await run(t, "files", [`${seed}`], options);
      const first = expected.findIndex((line, index) => line !== lines[index]);
      assert.equal(lines[first], expected[first], `seed ${seed}, with ${Object.keys(options)}: ${lines[first]} | ${expected[first]}`);
    }
    assert.deepEqual(readdirSync(join(ours, "..")), ["work"]);
  }
});

test("no link leads out of a real directory", async (t) => {
  const directory = scratch(t);
  writeFileSync(join(directory, "../secret"), "text");
  writeFileSync(join(directory, "open"), "text");
  const links = { up: "..", relative: "../secret", absolute: join(directory, "../secret"), inner: "open" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(directory, name));
  const copy = async (from, to) => (await run(t, "system", ["copy", from, to], { directories: { "/": directory } })).status;
  for (const path of ["up/secret", "relative", "absolute", "../secret"]) {
    assert.deepEqual([await copy(path, "copy"), await copy("open", path)], [1, 1], path);
  }
  assert.equal(await copy("inner", "copy"), 0);
});

test("a directory that is not there is named", async (t) => {
  const directories = { "/": join(scratch(t), "missing") };
  await assert.rejects(open(t, "files", { directories }), { name: "LoadError", message: /missing/ });
});

test("a large file is written whole", async (t) => {
  const { app, status } = await run(t, "files", ["fill", "64"], { files: { "/large": "" } });
  assert.deepEqual([status, app.readFile("/large").length], [0, 64 << 20]);
});

test("a pipe is no terminal, and a function is one unless the option says otherwise", async (t) => {
  const { status } = runProgram(`process.exitCode = await (await load(${JSON.stringify(build("files"))})).run();`);
  const [usual, plain] = [await run(t, "files", []), await run(t, "files", [], { terminal: false })];
  assert.deepEqual([status, usual.status, plain.status], [0, 1, 0]);
});

test("a file in memory holds what one array would, across its blocks, holes and truncations", () => {
  let seed = 1;
  const random = (below) => (seed = (seed * 48271) % (2 ** 31 - 1)) % below;
  const place = () => Math.max(random(4) * 2 ** 20 + random(5) - 2, 0);
  const [contents, model, pattern] = [new Contents(), Buffer.alloc(7 << 20), Buffer.alloc(4 << 20, "seven b")];
  for (let [step, size] = [0, 0]; step < 200; step++) {
    const position = place();
    if (random(3) === 0) {
      contents.resize((size = position));
      model.fill(0, size);
    } else {
      const bytes = pattern.subarray(step, step + 1 + (random(2) ? random(5) : place()));
      contents.write(bytes, position);
      size = Math.max(size, position + bytes.copy(model, position));
    }
    const [from, into] = [place(), Buffer.alloc(place(), 1)];
    assert.ok(into.subarray(0, contents.read(into, from)).equals(model.subarray(from, Math.min(size, from + into.length))));
    assert.ok(model.subarray(0, size).equals(contents.copy()));
  }
});
