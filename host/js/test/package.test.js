// The package as its users meet it: the example, the manual and the types.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { cowrt, save } from "./support/files.js";
import { COWRT, ROOT, build } from "./support/guests.js";
import { runNode } from "./support/node.js";

/** Inside the package, where "cowrt" resolves. */
function scratch(t, files) {
  const directory = mkdtempSync(join(ROOT, "host/js/dist/scratch-"));
  t.after(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return directory;
}

test("the Node example counts, stops its spinner, and ends", (t) => {
  const cwd = scratch(t, { a: "One fish, two FISH.", b: "fishes", c: "fish" });
  const args = [
    join(ROOT, "examples/node/words.mjs"),
    build("examples/node/words"),
    "fish",
    "a",
    "b",
    "c",
  ];
  const { status, stdout, stderr } = runNode(args, { cwd });
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(stdout, /^fish: 3 times, in 2 of 3 documents\nspin timed out; /);
});

test("the manual's first program runs", (t) => {
  const manual = readFileSync(join(ROOT, "docs/manual/javascript.md"), "utf8");
  const block = (language) => manual.split(`\`\`\`${language}\n`)[1].split("```")[0];
  const cwd = scratch(t, { "shop.c": block("c"), "shop.mjs": block("js") });
  execFileSync(COWRT, block("sh").split("\n")[0].split(" ").slice(1), { cwd });
  assert.deepEqual(runNode(["shop.mjs"], { cwd }), { status: 0, stdout: "42\n", stderr: "" });
});

test("Node runs its timers beside the bundle, and then ends", () => {
  const program = `import { readFileSync } from "node:fs";
    import { load } from "cowrt/bundle";
    const app = await load(readFileSync(${JSON.stringify(build("calls"))}));
    await app.call("spin", [], { timeout: 10 }).catch((error) => console.log(error.name));
    console.log(await app.exports.add(1, 2), import.meta.resolve("cowrt/bundle").split("/").pop());`;
  const outcome = runNode(["--input-type=module", "-e", program]);
  assert.deepEqual(outcome, { status: 0, stdout: "TimeoutError\n3 cowrt.js\n", stderr: "" });
});

test("the bundle needs cowrt-replay.js beside it only to record or replay", (t) => {
  const built = (name) => readFileSync(join(ROOT, "host/js/dist", name));
  const program = `import { readFileSync } from "node:fs";
    import { load, replay } from "./cowrt.js";
    const [wasm, chunks] = [readFileSync(${JSON.stringify(build("calls"))}), []];
    console.log((await load(wasm)).sync.add(1, 2));
    try {
      (await load(wasm, { record: (chunk) => chunks.push(chunk) })).close();
      console.log(await replay(Buffer.concat(chunks), wasm));
    } catch (error) {
      console.log(error.name, error.message);
    }`;
  const cwd = scratch(t, { "cowrt.js": built("cowrt.js"), "main.js": program });
  assert.match(runNode(["main.js"], { cwd }).stdout, /^3\nLoadError cannot load cowrt-replay.js/);
  writeFileSync(join(cwd, "cowrt-replay.js"), built("cowrt-replay.js"));
  assert.deepEqual(runNode(["main.js"], { cwd }), { status: 0, stdout: "3\n0\n", stderr: "" });
});

test("the declarations take a right program and refuse a wrong one, without Node's types", (t) => {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    target: "es2022",
    types: [],
  };
  const cwd = scratch(t, {
    "tsconfig.json": JSON.stringify({ compilerOptions, files: ["user.ts"] }),
    "guest.d.ts": cowrt("types", build("types")).stdout,
    "user.ts": `
      import type Guest from "./guest.js";
      import { load, ExitError, type App, type Handle } from "cowrt";
      using app: App = await load(new URL("a.wasm", import.meta.url), {
        stdout: (chunk) => chunk.byteLength,
        imports: { host: { log(address: number) { return this.memory.string(address); } } },
      });
      using buffer: Handle = app.alloc("text");
      const status: number = await app.run({ timeout: 1 }).catch((error) => (error instanceof ExitError ? error.status : 1));
      await app.exports.count(buffer, status);
      // @ts-expect-error
      await load("a.wasm", { args: "one" });
      // @ts-expect-error
      app.callSync("f", [], { returns: "text" });

      const host = { wide: async (value: bigint) => value, real: () => 0.5, nothing() {} };
      const typed: App<Guest> = await load<Guest>("a.wasm", { imports: { host } });
      (await typed.exports.total(1n)).toFixed(typed.sync.cat_beside_ticker());
      await typed.call("total", [1n], { timeout: 1 });
      // @ts-expect-error
      await typed.exports.totl(1n);
      // @ts-expect-error
      await typed.exports.total(1);
      // @ts-expect-error
      typed.sync.total();
      // @ts-expect-error
      typed.callSync("totl");
      // @ts-expect-error
      await load<Guest>("a.wasm", { imports: { host: { ...host, real: () => "half" } } });
      // @ts-expect-error
      await load<Guest>("a.wasm", { imports: { host: { wide: host.wide } } });`,
  });
  const { status, stdout } = runNode([join(ROOT, "node_modules/typescript/bin/tsc")], { cwd });
  assert.deepEqual([status, stdout], [0, ""]);
});

test("a string may stand for an address, or for that and a length", (t) => {
  // (module (func (export "f") (param i32 i32 f64)))
  const module = save(t, "AGFzbQEAAAABBwFgA39/fAADAgEABwUBAWYAAAoEAQIACw==");
  const word = "number | boolean | Handle | Data";
  assert.ok(cowrt("types", module).stdout.includes(`"f": (...args: [${word}, ${word}, number] | [Data, number]) => void;`));
});
