// Where modules come from, what is wrong with them, and those that have no scheduler.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { relative } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { ClosedError, PoisonedError, load } from "cowrt";
import { build, open } from "./support/guests.js";

const imports = { host: { fetch: (key) => key * 2 } };
const path = build("plain");
const bytes = readFileSync(path);

/** A module with one import, a function without parameters. */
function importing(module, name) {
  const entry = [1, module.length, ...Buffer.from(module), name.length, ...Buffer.from(name), 0, 0];
  return new Uint8Array([...bytes.subarray(0, 8), 1, 4, 1, 0x60, 0, 0, 2, entry.length, ...entry]);
}

async function serve(t) {
  const server = createServer((request, response) => {
    if (request.url === "/stalled") return;
    const type = request.url === "/typed" ? "application/wasm" : "application/octet-stream";
    response.writeHead(request.url === "/missing" ? 404 : 200, { "content-type": type }).end(bytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a module comes from a path, a URL, a Response, bytes or a Module", async (t) => {
  const origin = await serve(t);
  const padded = new Uint8Array([9, ...bytes, 9]);
  const sources = [
    [path, relative(".", path), pathToFileURL(path), pathToFileURL(path).href],
    [`${origin}/typed`, new URL("/untyped", origin), fetch(`${origin}/typed`), new Response(bytes)],
    [bytes, padded.subarray(1, -1), new Uint8Array(bytes).buffer, new WebAssembly.Module(bytes)],
  ];
  for (const source of sources.flat()) {
    const app = await load(source, { imports });
    assert.equal(app.sync.fetch_plus_one(20), 41);
  }
});

test("what cannot be loaded says why", async (t) => {
  const origin = await serve(t);
  for (const [source, message] of [
    ["nowhere.wasm", /cannot load nowhere.wasm: ENOENT/],
    [`${origin}/missing`, /missing: the server answered 404/],
    [Buffer.from("<!doctype html>"), /magic word/],
    [bytes.subarray(0, 100), /cannot load the module/],
    [bytes, /missing imports: host.fetch;/],
    [importing("cowrt", "suspend"), /needs the pass: run cowrt instrument/],
    [importing("wasi_snapshot_preview1", "constructor"), /missing imports/],
  ]) {
    await assert.rejects(load(source), { name: "LoadError", message });
  }
  await assert.rejects(
    load(bytes, { imports: { host: { fetch: 1 } } }),
    /missing imports: host.fetch/,
  );
  await assert.rejects(load(undefined), /load takes a URL/);
});

test("a wrong option is named", async () => {
  await assert.rejects(
    load(bytes, { argv: [] }),
    /unknown option argv; the known ones are args, env/,
  );
  const wrong = {
    args: "a b",
    env: ["A=1"],
    stdin: null,
    stdout: process.stdout,
    timeout: NaN,
    signal: {},
  };
  for (const [name, value] of Object.entries(wrong)) {
    await assert.rejects(load(bytes, { [name]: value }), {
      name: "TypeError",
      message: RegExp(`^${name} must be`),
    });
  }
});

test("a signal stops the loading, and later closes the guest", async (t) => {
  const reason = new Error("enough");
  const early = new AbortController();
  const loading = load(`${await serve(t)}/stalled`, { signal: early.signal });
  setImmediate(() => early.abort(reason));
  await assert.rejects(loading, reason);

  const late = new AbortController();
  const app = await load(bytes, { imports, signal: late.signal });
  late.abort(reason);
  assert.equal(await app.closed, reason);
  assert.throws(() => app.sync.add(1, 2), ClosedError);
});

test("a module without the runtime is initialised once, and can be called", async (t) => {
  const app = await open(t, "plain", { flags: ["--no-pass"] });
  assert.deepEqual(Object.keys(app.exports).sort(), [
    "add",
    "constructions",
    "fetch_plus_one",
    "spin",
  ]);
  assert.equal(await app.exports.constructions(), 1);
  assert.equal(app.sync.add(40, 2), 42);
  await assert.rejects(app.run(), /no _start/);
  await assert.rejects(app.call("subtract"), /exports no function subtract/);
});

test("a wrong argument does not poison the guest", async (t) => {
  const app = await open(t, "plain", { flags: ["--no-pass"] });
  assert.throws(() => app.sync.add(1), {
    name: "TypeError",
    message: "add takes 2 arguments, and got 1",
  });
  assert.throws(() => app.sync.add(1n, 2), { name: "TypeError", message: /^add: .*BigInt/ });
  assert.throws(() => app.sync.add("text"), /--polls=all/);
  assert.throws(() => app.post(1), /--polls=all/);
  assert.equal(app.sync.add(1, 2), 3);
});

test("a promise for a module without the runtime says how to link it", async (t) => {
  const app = await open(t, "plain", {
    flags: ["--no-pass"],
    host: { fetch: () => Promise.reject(new Error("unheard")) },
  });
  await assert.rejects(app.exports.fetch_plus_one(1), {
    name: "ImportError",
    message: /host.fetch.*promise.*--polls=all/,
  });
  assert.throws(() => app.sync.add(1, 2), PoisonedError);
});
