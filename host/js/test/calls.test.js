// Calls of exports, and the goroutines that outlive them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ClosedError, EndedError, WouldBlockError } from "cowrt";
import { everyWay, open } from "./support/guests.js";

everyWay(
  "an export that starts a ticker returns after its sleep, and the ticker goes on",
  async ({ start, clock }) => {
    const app = await start("calls");
    const before = clock.time;
    assert.equal(await app.exports.start_ticker(), 7);
    assert.equal(Math.floor((clock.time - before) / 5), 30 / 5);
    const ticks = app.sync.ticks();
    await clock.sleep(100);
    assert.ok(app.sync.ticks() >= ticks + 15);
  },
);

everyWay(
  "three blocked calls, woken as 2, 3, 1 between collections, get their own results",
  async ({ start, clock }) => {
    const app = await start("calls");
    const results = [];
    const calls = [1, 2, 3].map((gate) =>
      app.exports.wait_at_gate(gate).then((value) => results.push([gate, value])),
    );
    await clock.sleep(100);
    for (const gate of [2, 3, 1]) {
      await app.exports.collect();
      app.sync.open_gate(gate, gate + 10);
      await calls[gate - 1];
    }
    assert.deepEqual(results, [
      [2, 2012],
      [3, 3013],
      [1, 1011],
    ]);
  },
);

everyWay("every type of number survives a suspension", async ({ start }) => {
  const app = await start("calls");
  assert.equal(await app.exports.sum_after_sleep(1, 2n ** 40n, 0.5, 0.25), 2 ** 40 + 1.75);
  await assert.rejects(app.exports.sum_after_sleep(1, 2, 3, 4), TypeError);
  assert.equal(app.sync.collatz_steps(27), 111);
});

everyWay(
  "a synchronous call that would block is cancelled, and the guest goes on",
  async ({ start, clock }) => {
    const app = await start("calls");
    assert.throws(() => app.sync.sleep_guarded(1000), WouldBlockError);
    assert.equal(app.sync.yield_times(10), 10);
    await clock.sleep(10);
    assert.deepEqual([app.sync.cleanups(), app.sync.goroutines(), clock.armed], [1, 0, 0]);
  },
);

everyWay("a call that exits its goroutine has no result", async ({ start }) => {
  const app = await start("calls");
  await assert.rejects(app.exports.end_goroutine(), EndedError);
  assert.throws(() => app.sync.end_goroutine(), EndedError);
  assert.equal(app.sync.add(1, 2), 3);
});

everyWay("events reach a receiver, from between calls and from an import", async ({ start }) => {
  const app = await start("events", {
    host: {
      post_one() {
        this.app.post(6, 7);
      },
    },
  });
  const sum = app.exports.sum_events(2);
  app.post(1, 2n ** 40n);
  app.post(2, -1);
  assert.equal(await sum, 2n ** 40n - 2n);
  assert.equal(await app.exports.spin_until_heard(), 42n);
});

test("a result can be had as unsigned", async (t) => {
  const app = await open(t, "naps");
  assert.deepEqual([app.sync.twice(-1), app.callSync("twice", [-1], { returns: "unsigned" })], [-2, 2 ** 32 - 2]);
});

test("the queue of events is bounded, and takes only what fits its types", async (t) => {
  const app = await open(t, "events");
  const posted = Array.from({ length: 1030 }, () => app.post(1, 1)).filter(Boolean);
  assert.equal(posted.length, 1024);
  assert.equal(await app.exports.sum_events(1024), 1024n);
  for (const args of [[-1], [1.5], ["1"], [1, 0.5], [1, 2n ** 64n], [1, "1"]])
    assert.throws(() => app.post(...args), TypeError);
});

test("a hundred thousand calls can be under way, and start in order", async (t) => {
  const app = await open(t, "memory");
  const counter = app.callSync("counter_new", [0], { returns: "handle" });
  const counts = await Promise.all(
    Array.from({ length: 100_000 }, () => app.exports.counter_next(counter)),
  );
  assert.ok(counts.every((count, index) => count === index + 1));

  const sleeper = await open(t, "calls");
  const naps = await Promise.all(
    Array.from({ length: 100_000 }, () => sleeper.call("nap", [5], { timeout: 1e6 })),
  );
  assert.ok(naps.every((nanoseconds) => nanoseconds >= 5_000_000n));
});

everyWay("closing fails the pending calls and disarms the timer", async ({ start, clock }) => {
  const app = await start("calls");
  await app.exports.start_ticker();
  const pending = [
    app.exports.wait_at_gate(0),
    app.exports.spin(),
    app.call("nap", [1000], { timeout: 500 }),
  ];
  app[Symbol.dispose]();
  for (const call of [...pending, app.exports.add(1, 2)]) await assert.rejects(call, ClosedError);
  assert.ok((await app.closed) instanceof ClosedError);
  assert.equal(clock.armed, 0);
});

everyWay(
  "a command waits for an import, and ends with its ticker still running",
  async ({ start, clock }) => {
    const chunks = [];
    const fetch = (key) => clock.sleep(50).then(() => key + 8);
    const app = await start("command", { host: { fetch }, stdout: (chunk) => chunks.push(chunk) });
    assert.equal(await app.run(), 9);
    assert.deepEqual([Buffer.concat(chunks).toString(), clock.armed], ["slept\n", 0]);
    await assert.rejects(app.run(), /only once/);

    const quiet = await start("command", { host: { fetch: async () => 0 }, stdout() {} });
    assert.equal(await quiet.run(), 0);
  },
);

test("a reactor has no variable or file that it was not given", async (t) => {
  const app = await open(t, "calls");
  assert.deepEqual([app.sync.has_variable(), app.sync.can_open("package.json")], [0, 0]);
  const given = await open(t, "calls", { env: { GIVEN: "" }, files: { "package.json": "" } });
  assert.deepEqual([given.sync.has_variable(), given.sync.can_open("package.json")], [1, 1]);
});
