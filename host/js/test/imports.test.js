// Imports that wait, call back and use the guest's memory.
import assert from "node:assert/strict";
import { test } from "node:test";

import { CowrtError, WouldBlockError } from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { deferred, everyWay, open } from "./support/guests.js";

everyWay(
  "guest, host, guest, five deep: outer roots are intact, and nobody else runs",
  async ({ start }) => {
    const app = await start("imports", { host: { reenter: (depth) => app.sync.descend(depth) } });
    app.sync.start_bystander();
    assert.equal(await app.exports.descend(5), 15);
    assert.equal(app.sync.descend(2), 3);
  },
);

everyWay("an import can await a call of an export", async ({ start }) => {
  const reenter = async (depth) =>
    1 + (await (depth > 1 ? app.exports.call_back(depth - 1) : app.exports.sleep_then_echo(100)));
  const app = await start("imports", { host: { reenter } });
  assert.equal(await app.exports.call_back(5), 105);
});

everyWay(
  "a nested call that would block throws in the import, which may go on",
  async ({ start, clock }) => {
    function reenter(value) {
      assert.throws(() => app.sync.sleep_then_echo(value), WouldBlockError);
      return value + 1;
    }
    const app = await start("imports", { host: { reenter } });
    assert.equal(await app.exports.call_back(1), 2);
    await clock.sleep(10);
    assert.equal(app.sync.goroutines(), 0);
  },
);

everyWay(
  "an export that waits for a promise returns its value, or if called synchronously would block",
  async ({ start, clock }) => {
    const app = await start("imports", {
      host: { fetch: (key) => clock.sleep(5).then(() => key * 2) },
    });
    assert.equal(await app.exports.fetch_plus_one(20), 41);
    assert.throws(() => app.sync.fetch_plus_one(1), {
      name: "WouldBlockError",
      message: /would block/,
    });
    assert.equal(await app.exports.fetch_plus_one(3), 7);
    assert.equal(app.sync.goroutines(), 0);
  },
);

everyWay(
  "a promise parks only its caller, and promises may settle in any order",
  async ({ start }) => {
    const [waiting, all] = [[], deferred()];
    const fetch = (key) =>
      new Promise((resolve) => waiting.push(() => resolve(key * key)) === 50 && all.resolve());
    const app = await start("imports", { host: { fetch } });
    const sum = app.exports.fetch_all(50);
    await all.promise;
    await app.exports.collect();
    waiting.reverse().forEach((resolve) => resolve());
    assert.equal(await sum, 40425);
  },
);

everyWay(
  "an import's buffer stays in place while it waits, and its text is the guest's to keep",
  async ({ start }) => {
    const host = {
      async fill(address, length) {
        await app.exports.collect();
        return this.memory.write(address, new Uint8Array([1, 2, 3]), length);
      },
      text: (key) => ["ünï", Promise.resolve("later"), new Uint8Array([65, 66])][key],
    };
    const app = await start("imports", { host });
    assert.equal(await app.exports.sum_filled(4), 6);
    assert.deepEqual(
      await Promise.all([0, 1, 2].map((key) => app.exports.text_length(key))),
      [5, 5, 2],
    );
  },
);

everyWay("memory grows during an import, and addresses pass 2 GiB", async ({ start }) => {
  function fill(address, length) {
    const before = this.memory.string(address, length);
    app.sync.grow(1);
    assert.equal(this.memory.string(address, length), before);
    return this.memory.write(address, before.toUpperCase(), length);
  }
  const app = await start("imports", { host: { fill } });
  app.sync.grow(32768);
  const high = app.sync.grow(1) + 3;
  assert.ok(high < 0);
  app.memory.write(high, "über");
  assert.equal(await app.exports.fill_at(high, 5), 5);
  assert.equal(app.memory.string(high), "ÜBER");
  assert.deepEqual(
    [...new Uint8Array(app.memory.data.buffer, 2 ** 32 + high, 5)],
    [...Buffer.from("ÜBER")],
  );
  // This is too large for what is left below 2 GiB.
  const buffer = app.alloc("x".repeat(4 << 20));
  assert.ok(buffer.address > 2 ** 31);
  assert.equal(await app.exports.fill_at(buffer, 2), 2);
  assert.equal(buffer.string(3), "XXx");
});

test("an import may wait for an i64, for a float or for nothing, even during load", async (t) => {
  const host = {
    wide: async (value) => value * 2n,
    real: async () => 0.5,
    nothing: () => new Promise(setImmediate),
  };
  const app = await open(t, "types", { host });
  assert.equal(await app.exports.total(2n ** 40n), 2 ** 41 + 1);
});

test("an import's bytes are taken as they were when its promise resolved", async (t) => {
  const scratch = new Uint8Array([65, 66, 67]);
  function text() {
    const promise = Promise.resolve(scratch);
    queueMicrotask(() => queueMicrotask(() => scratch.fill(0)));
    return promise;
  }
  const app = await open(t, "imports", { host: { text } });
  assert.equal(await app.exports.text_length(0), 3);
});

test("output cannot call the guest synchronously, but can start a call", async (t) => {
  let sum;
  function stdout() {
    assert.throws(() => app.sync.add(1, 2), CowrtError);
    sum = app.exports.add(3, 4);
  }
  const app = await open(t, "calls", { stdout });
  app.sync.say_hello();
  assert.equal(await sum, 7);
});

test("no slice runs while output is pending", async (t) => {
  const [clock, drained] = [new VirtualClock(), deferred()];
  const app = await open(t, "calls", { clock, stdout: () => drained.promise });
  app.sync.start_spinner();
  app.sync.say_hello();
  await clock.sleep(50);
  assert.equal(app.sync.spins(), 0);
  drained.resolve();
  await clock.sleep(10);
  assert.notEqual(app.sync.spins(), 0);
});

test("the runtime's reads, writes and sleeps work beside a ticker", async (t) => {
  const chunks = [];
  const stdin = "line\n".repeat(5000);
  const app = await open(t, "types", {
    host: { real: () => 0, nothing() {} },
    stdin,
    stdout: (chunk) => chunks.push(chunk),
    clock: new VirtualClock(),
  });
  assert.ok((await app.exports.cat_beside_ticker()) >= 5);
  assert.equal(Buffer.concat(chunks).toString(), stdin);
});

test("what an import without a result happens to give is not copied", async (t) => {
  const text = "x".repeat(100_000);
  for (const note of [() => text, async () => text]) {
    const app = await open(t, "notes", { host: { note } });
    await app.exports.take_notes(1);
    const size = app.memory.size;
    await app.exports.take_notes(100);
    assert.equal(app.memory.size, size);
  }
});

test("an import can wait in a module that names nothing of cowrt", async (t) => {
  const app = await open(t, "plain", { host: { fetch: async (key) => key * 2 } });
  assert.equal(await app.exports.fetch_plus_one(20), 41);
});

test("chunks of output join as text, even where they part a character", async (t) => {
  let text = "";
  const app = await open(t, "notes", { stdout: (chunk) => (text += chunk) });
  await app.exports.print_bytewise("aü€😀z");
  assert.equal(text, "aü€😀z");
});

everyWay("an import with several results gives an array, or a promise of one", async ({ start }) => {
  const results = ["a", 2n ** 40n, 0.5];
  const look_up = (key) => [results, Promise.resolve(results), Promise.resolve([1])][key];
  const flags = ["-mmultivalue", "-Xclang", "-target-abi", "-Xclang", "experimental-mv"];
  const app = await start("results", { flags, host: { look_up } });
  for (const key of [0, 1]) assert.equal(await app.exports.sum(key), 2 ** 40 + 97.5);
  await assert.rejects(app.exports.sum(2), { name: "ImportError", message: /host\.look_up/ });
});
