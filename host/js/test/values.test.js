// Values of the wrong type, as arguments and as an import's results.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { load } from "cowrt";
import { build, open } from "./support/guests.js";

const NO_NUMBERS = [
  [undefined, "undefined"],
  [null, "null"],
  [() => 1, "a function"],
  [Symbol("one"), "a symbol"],
  [{ valueOf: () => 1 }, "an object"],
  [[1], "an array of 1"],
];

/** The call fails in each of the ways to make it. */
async function refuses(app, name, args, message) {
  const error = { name: "TypeError", message };
  assert.throws(() => app.sync[name](...args), error);
  assert.throws(() => app.callSync(name, args), error);
  await assert.rejects(app.exports[name](...args), error);
  await assert.rejects(app.call(name, args), error);
}

test("a wrong argument is named, and leaves the app unharmed", async (t) => {
  const app = await open(t, "calls");
  const right = [1, 2n, 0.5, 0.25];
  const wrong = [
    ["a number, a string, bytes or a handle", [1n, "a BigInt"]],
    ["a BigInt", [1, "a number"], [true, "a boolean"], ["1", "a string"]],
    ["a number", ["1", "a string"], [app.alloc(1), "a handle"], [Promise.resolve(1), "a promise"]],
    ["a number", [1n, "a BigInt"], [true, "a boolean"], [new Uint8Array(1), "bytes"]],
  ];
  for (const [index, [expected, ...values]] of wrong.entries()) {
    for (const [value, got] of [...NO_NUMBERS, ...values]) {
      const message = `argument ${index + 1} of sum_after_sleep must be ${expected}, and is ${got}`;
      await refuses(app, "sum_after_sleep", right.with(index, value), message);
    }
  }
  assert.equal(await app.exports.sum_after_sleep(...right), 3.75);
  assert.equal(app.sync.add(true, 2), 3);
});

test("too few arguments, too many and a hole are refused", async (t) => {
  const app = await open(t, "calls");
  await refuses(app, "add", [1], "add takes 2 arguments, and got 1");
  await refuses(app, "add", [1, 2, 3], "add takes 2 arguments, and got 3");
  await refuses(app, "add", Array(2), /^argument 1 of add .* undefined$/);
  // An i64 is no length here.
  await refuses(app, "sum_after_sleep", ["text", 0.5, 0.25], /takes 4 arguments, and got 3/);
});

test("a module that has not been through the pass is checked by its bytes", async () => {
  // (module (import "m" "t" (table 0 9 funcref)) (import "m" "y" (memory 0)) (import "m" "g" (global i32))
  //   (import "m" "f" (func (param f64) (result f64))) (export "f" (func 0)))
  const wasm = Buffer.from("AGFzbQEAAAABBgFgAXwBfAIeBAFtAXQBcAEACQFtAXkCAAABbQFnA38AAW0BZgAABwUBAWYAAA==", "base64");
  const t = new WebAssembly.Table({ element: "anyfunc", initial: 0, maximum: 9 });
  const m = { t, y: new WebAssembly.Memory({ initial: 0 }), g: 0, f: Math.sqrt };
  for (const source of [wasm, new Response(wasm, { headers: { "content-type": "application/wasm" } })]) {
    const app = await load(source, { imports: { m } });
    await refuses(app, "f", [null], "argument 1 of f must be a number, and is null");
    assert.equal(app.sync.f(9), 3);
  }
});

test("stripping keeps the types", async () => {
  const app = await load(new WebAssembly.Module(readFileSync(build("calls", "-s"))));
  await refuses(app, "add", [1, null], /^argument 2 of add/);
});

test("an externref takes any value as it is, also beside a string", async (t) => {
  let made;
  const flags = ["-mreference-types", "-mllvm", "-wasm-enable-sjlj"];
  const app = await open(t, "references", { flags, host: { make: async () => made } });
  for (made of [...NO_NUMBERS.map(([value]) => value), "text", new Uint8Array(1), app.alloc(1), 1n]) {
    assert.equal(await app.exports.pick("ab", made), made);
    assert.equal(await app.exports.pick("other", 0), made);
  }
});

test("an import's wrong result is named, at once or after a wait", async (t) => {
  for (const [value, got] of [...NO_NUMBERS, [1n, "a BigInt"]]) {
    for (const fetch of [() => value, async () => value]) {
      const app = await open(t, "imports", { host: { fetch } });
      const error = await app.exports.fetch_plus_one(1).catch((error) => error);
      assert.equal(error.message, `the import host.fetch failed: its result must be a number, a string, bytes or a handle, and is ${got}`);
      assert.ok(error.cause instanceof TypeError);
    }
  }
  await assert.rejects(open(t, "types", { host: { real: () => "0.5", nothing() {} } }), /must be a number, and is a string/);
});

test("each of an import's several results is checked", async (t) => {
  const flags = ["-mmultivalue", "-Xclang", "-target-abi", "-Xclang", "experimental-mv"];
  for (const [results, message] of [
    [["a", 1n, null], /its result 3 must be a number, and is null/],
    [["a", 1n], /must be an array of 3, and is an array of 2/],
    [7, /must be an array of 3, and is a number/],
  ]) {
    await assert.rejects((await open(t, "results", { flags, host: { look_up: () => results } })).exports.sum(0), message);
  }
});
