// Strings, bytes and handles.
import assert from "node:assert/strict";
import { test } from "node:test";

import { MemoryError } from "cowrt";
import { everyWay, open } from "./support/guests.js";

everyWay("strings and bytes are copied both ways", async ({ start }) => {
  const app = await start("memory");
  for (const name of ["", "\ufeffwörld 🌍", "x".repeat(100_000)]) {
    assert.equal(app.callSync("greet", [name], { returns: "string" }), `hello, ${name}`);
  }
  const names = ["a", "b", "c"];
  const greetings = names.map((name) => app.call("greet_later", [name], { returns: "string" }));
  assert.deepEqual(
    await Promise.all(greetings),
    names.map((name) => `hello, ${name}`),
  );
  const bytes = await app.call("greet", ["a"], {
    returns: (address, memory) => memory.bytes(address, 2),
  });
  assert.deepEqual(bytes, new Uint8Array([104, 101]));

  const padded = new Uint8Array([9, 9, 1, 2, 3, 4]);
  for (const data of [
    padded.subarray(2),
    new Uint16Array(padded.buffer, 2),
    padded.slice(2).buffer,
    "\x01\0\x09",
  ]) {
    assert.equal(await app.exports.sum_bytes_later(data), 10);
  }
  assert.equal(app.sync.sum_bytes(padded, 1), 9);
  assert.equal(app.sync.sum_bytes(new Uint8Array(0)), 0);
  assert.throws(
    () => app.sync.greet("a", "b"),
    /greet takes 1 arguments, and got 2, or 4 with lengths/,
  );
});

everyWay(
  "a handle keeps its object until it is disposed of, and no call has it",
  async ({ start }) => {
    const app = await start("memory");
    const counter = await app.call("counter_new", [41], { returns: "handle" });
    const second = app.pin(counter.address);
    counter.dispose();
    counter.dispose();
    await app.exports.collect();
    assert.equal(await app.exports.counter_next(second), 42);
    assert.throws(() => app.sync.counter_next(counter), /disposed/);

    const live = app.sync.live_bytes();
    const buffer = app.alloc(new Uint8Array(300).fill(1));
    assert.deepEqual(buffer.bytes(), new Uint8Array(300).fill(1));
    const sum = app.exports.sum_bytes_later(buffer, buffer.length);
    buffer[Symbol.dispose]();
    assert.equal(await sum, 300);
    assert.ok(app.sync.live_bytes() < live + 300);
  },
);

test("a call that starts later has its bytes as they were", async (t) => {
  const bytes = new Uint8Array([1, 2]);
  const app = await open(t, "memory");
  const sums = Array.from({ length: 20_000 }, () => app.exports.sum_bytes(bytes));
  bytes.fill(0);
  assert.deepEqual(new Set(await Promise.all(sums)), new Set([3]));
});

test("a view of the guest's own memory can be an argument, though its copy grows that", async (t) => {
  const app = await open(t, "memory");
  const ones = app.alloc(new Uint8Array(8 << 20).fill(1));
  assert.equal(app.sync.sum_bytes(app.memory.view(ones.address, ones.length)), 8 << 20);
});

test("a million calls with pinned arguments leave memory flat", async (t) => {
  const app = await open(t, "memory");
  const bytes = new Uint8Array(100).fill(1);
  async function round() {
    for (let call = 0; call < 25_000; call++) {
      const counter = app.callSync("counter_new", [call], { returns: "handle" });
      const sum =
        (await app.exports.counter_next(counter)) +
        app.sync.sum_bytes(bytes) +
        (await app.exports.sum_bytes("\x01"));
      counter.dispose();
      if (sum !== call + 102) assert.fail(`${sum} at ${call}`);
    }
    globalThis.gc();
    return {
      guest: app.memory.size,
      live: app.sync.live_bytes(),
      host: process.memoryUsage().heapUsed,
    };
  }
  await round();
  const early = await round();
  let late;
  for (let rounds = 2; rounds < 10; rounds++) late = await round();
  assert.deepEqual([late.guest, late.live], [early.guest, early.live]);
  assert.ok(late.host < early.host + (1 << 20));
});

test("copies for a guest that collects nothing are freed", async (t) => {
  const app = await open(t, "plain");
  const bytes = new Uint8Array(100_000);
  app.sync.add(bytes);
  const size = app.memory.size;
  for (let call = 0; call < 1000; call++) app.sync.add(bytes);
  assert.equal(app.memory.size, size);
});

test("a guest that lies about a pointer gets an error, and goes on", async (t) => {
  const app = await open(t, "memory");
  await app.exports.collect();
  const end = app.sync.grow(1) + 65536;
  app.memory.write(end - 2, "ab");
  for (const address of [-1, end + 1, end - 2]) {
    await assert.rejects(app.call("echo_address", [address], { returns: "string" }), MemoryError);
  }
  await assert.rejects(app.call("echo_address", [-16], { returns: "handle" }), MemoryError);
  assert.equal(await app.call("echo_address", [0], { returns: "string" }), null);
  for (const [address, length] of [
    [end - 1, 2],
    [8, -1],
    [-1n, 1n],
    [2 ** 40, 0],
  ]) {
    assert.throws(() => app.memory.bytes(address, length), MemoryError);
  }
  for (const address of [undefined, 1.5, NaN, "8", null])
    assert.throws(() => app.memory.bytes(address, 1), TypeError);
  assert.throws(() => app.memory.write(end - 2, "xyz"), MemoryError);
  assert.throws(() => app.memory.write(end - 2, "xy", 1), MemoryError);
  assert.equal(app.memory.string(end - 2, 2), "ab");
  app.pin(12).dispose();
  assert.equal(app.sync.sum_bytes("\x05"), 5);
});

test("what does not fit in the guest is an error, and the guest goes on", async (t) => {
  const app = await open(t, "memory", { flags: ["-Wl,--max-memory=16777216"] });
  assert.throws(() => app.sync.sum_bytes(new Uint8Array(16 << 20)), MemoryError);
  for (const length of [2 ** 32 - 2, 2 ** 32 - 1, 2 ** 32 + 5])
    assert.throws(() => app.alloc(length), MemoryError);
  for (const length of [-1, 0.5, undefined]) assert.throws(() => app.alloc(length), TypeError);
  assert.equal(app.sync.sum_bytes("\x05"), 5);
  await assert.rejects(app.exports.hoard(), { name: "FatalError", message: /out of memory/ });
});

test("a handle is good for its own guest only", async (t) => {
  const [one, other] = [await open(t, "memory"), await open(t, "memory")];
  const buffer = one.alloc(4);
  assert.throws(() => other.sync.counter_next(buffer), /another guest/);
  one.close();
  buffer.dispose();
});

test("the memory and the globals that a module exports are among its exports", async (t) => {
  const app = await open(t, "plain", { flags: ["-Wl,--export=__heap_base"] });
  assert.equal(app.exports.memory.buffer.byteLength, app.memory.size);
  assert.ok(app.exports.__heap_base.value > 0);
});

everyWay("a reference is let go, however the frames that held it end", async ({ start, clock }) => {
  const [RETURN, SLEEP, EXIT, JUMP, PANIC] = [0, 1, 2, 4, 5];
  const made = [];
  const make = () => (made.push(new WeakRef({})), made.at(-1).deref());
  const use = (value) => assert.ok(made.some((each) => each.deref() === value));
  const flags = ["-mreference-types", "-mllvm", "-wasm-enable-sjlj"];
  const app = await start("references", { flags, host: { make, use } });
  const endings = {
    returned: async () => use(await app.exports.echo(make(), RETURN)),
    cancelled: () => assert.rejects(app.call("echo", [make(), SLEEP], { timeout: 10 }), /timed out/),
    exited: () => app.exports.in_goroutine(EXIT),
    destroyed: () => app.exports.in_coroutine(),
    jumped: () => app.exports.in_goroutine(JUMP),
    panicked: () => app.exports.in_goroutine(PANIC),
  };
  for (const [name, end] of Object.entries(endings)) {
    await end();
    await clock.sleep(10);
    globalThis.gc();
    assert.ok(made.length > 0);
    assert.equal(made.splice(0).filter((each) => each.deref()).length, 0, name);
  }
});
