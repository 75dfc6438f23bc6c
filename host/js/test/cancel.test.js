// Signals and time limits.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";

import { ClosedError, PoisonedError, TimeoutError } from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { deferred, everyWay, open } from "./support/guests.js";

const reason = new Error("never mind");

everyWay(
  "a signal ends a call that sleeps or spins, after its deferred calls",
  async ({ start, clock }) => {
    const app = await start("calls");
    const controller = new AbortController();
    const { signal } = controller;
    const calls = [
      app.call("sleep_guarded", [60_000], { signal }),
      app.call("spin_guarded", [], { signal }),
    ];
    await clock.sleep(20);
    controller.abort(reason);
    for (const call of [...calls, app.call("add", [1, 2], { signal })])
      await assert.rejects(call, reason);
    await clock.sleep(20);
    assert.deepEqual([app.sync.cleanups(), app.sync.goroutines(), clock.armed], [2, 0, 0]);
  },
);

everyWay("a time limit stops a call that never returns, at a poll", async ({ start, clock }) => {
  const app = await start("calls", { timeout: 20 });
  await assert.rejects(app.exports.spin_guarded(), TimeoutError);
  assert.throws(() => app.sync.spin_guarded(), TimeoutError);
  await assert.rejects(app.exports.nap(1000), TimeoutError);
  assert.ok((await app.call("nap", [100], { timeout: Infinity })) >= 100_000_000n);
  assert.deepEqual(
    [app.sync.cleanups(), app.sync.goroutines(), clock.armed, clock.mostArmed],
    [2, 0, 0, 1],
  );
});

everyWay("a call that holds a lock ends once it has let go", async ({ start, clock }) => {
  const app = await start("calls");
  await assert.rejects(app.call("lock_guarded", [100], { timeout: 10 }), TimeoutError);
  await clock.sleep(10);
  assert.deepEqual([app.sync.is_locked(), app.sync.cleanups()], [1, 0]);
  await clock.sleep(100);
  assert.deepEqual([app.sync.is_locked(), app.sync.cleanups()], [0, 1]);
});

everyWay(
  "a call that is cancelled just after it got a permit gives that back",
  async ({ start, clock }) => {
    const app = await start("cleanup");
    for (const isChannel of [0, 1]) {
      app.sync.take_now(isChannel);
      const controller = new AbortController();
      const call = app.call("borrow", [isChannel], { signal: controller.signal });
      await clock.sleep(10);
      app.sync.give_now(isChannel);
      controller.abort(reason);
      await assert.rejects(call, reason);
      await clock.sleep(10);
      assert.equal(app.sync.goroutines(), 0);
      assert.doesNotThrow(() => app.sync.take_now(isChannel));
    }
  },
);

everyWay("a call that is woken again and again still ends", async ({ start, clock }) => {
  const app = await start("cleanup");
  await assert.rejects(app.call("receive_for_ever", [], { timeout: 10 }), TimeoutError);
  await clock.sleep(20);
  assert.equal(app.sync.goroutines(), 1);
});

everyWay("a deferred call that is under way is not cut short", async ({ start, clock }) => {
  for (const exits of [0, 1]) {
    const app = await start("cleanup");
    await assert.rejects(
      app.call("borrow_and_give_slowly", [exits], { timeout: 20 }),
      TimeoutError,
    );
    await clock.sleep(100);
    assert.equal(app.sync.goroutines(), 0);
    assert.doesNotThrow(() => app.sync.take_now(0));
  }
});

everyWay(
  "a call that waits for an import tells it, and ends once that has settled",
  async ({ start, clock }) => {
    const answer = deferred();
    let signal;
    function fetch() {
      signal = this.signal;
      return answer.promise;
    }
    const app = await start("imports", { host: { fetch } });
    await assert.rejects(app.call("fetch_guarded", [1], { timeout: 10 }), TimeoutError);
    await clock.sleep(10);
    assert.deepEqual([signal.aborted, app.sync.cleanups()], [true, 0]);
    answer.reject(signal.reason);
    await clock.sleep(10);
    assert.deepEqual([app.sync.cleanups(), app.sync.goroutines()], [1, 0]);
  },
);

everyWay(
  "a call can be aborted by its own import, or just after that has settled",
  async ({ start, clock }) => {
    let controller;
    const fetch = (key) =>
      key === 0 ? (controller.abort(reason), clock.sleep(1)) : Promise.resolve(1);
    const app = await start("imports", { host: { fetch } });
    for (const key of [0, 1]) {
      await clock.sleep(10);
      controller = new AbortController();
      const call = app.call("fetch_guarded", [key], { signal: controller.signal });
      queueMicrotask(() => controller.abort(reason));
      await assert.rejects(call, reason);
    }
    await clock.sleep(10);
    assert.deepEqual([app.sync.cleanups(), app.sync.goroutines()], [2, 0]);
  },
);

test("a call that is aborted before its tick never starts", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, "calls", { clock });
  const controller = new AbortController();
  const calls = ["spin", "trap_now"].map((name) =>
    app.call(name, [], { signal: controller.signal }),
  );
  controller.abort(reason);
  for (const call of calls) await assert.rejects(call, reason);
  await clock.sleep(10);
  assert.equal(app.sync.goroutines(), 0);
});

test("a call that returns leaves no listener and no timer", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, "calls", { clock });
  const { signal } = new AbortController();
  for (const [name, args] of [
    ["add", [1, 2]],
    ["nap", [1]],
  ])
    await app.call(name, args, { signal, timeout: 1000 });
  await clock.sleep(1);
  assert.deepEqual([getEventListeners(signal, "abort").length, clock.armed], [0, 0]);
});

test("where a slice cannot end, a time limit poisons the guest", async (t) => {
  const options = () => {
    const clock = new VirtualClock();
    return { clock, timeout: 10, env: { COWRT: "quantum=1" } };
  };
  for (const kind of ["exports", "sync"]) {
    const app = await open(t, "calls", options());
    await assert.rejects(async () => app[kind].spin_unpreempted(), TimeoutError);
    assert.throws(() => app.sync.add(1, 2), PoisonedError);

    const nesting = await open(t, "imports", {
      ...options(),
      host: { reenter: () => nesting.sync.spin() },
    });
    await assert.rejects(async () => nesting[kind].call_back(1), TimeoutError);
  }
});

const STUBBORN = ["spin_with_shared_local", "spin_with_lock", "trade_with_lock", "spin_in_deferred_call"];

everyWay("a call that runs on past its time limit ends the guest", async ({ start, clock }) => {
  // As on a real clock, the readings in a slice are not always as many.
  let seed = 1;
  clock.now = () => (clock.time += ((seed = (seed * 48271) % 2147483647) % 100) / 100);
  for (const name of STUBBORN) {
    const app = await start("stubborn");
    const before = clock.time;
    await assert.rejects(app.call(name, [], { timeout: 10 }), TimeoutError);
    assert.equal(app.sync.add(1, 2), 3);
    assert.match((await app.closed).message, new RegExp(`^${name} timed out, and runs on`));
    assert.ok(clock.time - before > 1000);
  }
});

test("a call that is only aborted, or that waits, does not end the guest", async (t) => {
  const clock = Object.assign(new VirtualClock(), { step: 0.5 });
  for (const [name, timeout] of [
    ["spin_with_lock", Infinity],
    ["sleep_with_lock", 10],
  ]) {
    const app = await open(t, "stubborn", { clock });
    const controller = new AbortController();
    const call = app.call(name, [], { signal: controller.signal, timeout });
    controller.abort(reason);
    await assert.rejects(call, reason);
    await clock.sleep(10_000);
    assert.equal(app.sync.add(1, 2), 3);
    app.close();
  }
});

test("a nested call's own time limit stops it", async (t) => {
  for (const kind of ["exports", "sync"]) {
    const reenter = () => app.callSync("spin", [], { timeout: 10 });
    const app = await open(t, "imports", {
      clock: new VirtualClock(),
      env: { COWRT: "quantum=1" },
      host: { reenter },
    });
    await assert.rejects(async () => app[kind].call_back(1), TimeoutError);
  }
});

test("a time limit stops a root callback", async (t) => {
  const app = await open(t, "rooted", { clock: Object.assign(new VirtualClock(), { step: 100 }) });
  assert.throws(() => app.callSync("collect_for_ever", [], { timeout: 10 }), /cannot be preempted/);
});

test("one leap of the clock past a time limit does not poison the guest", async (t) => {
  const clock = new VirtualClock();
  function reenter(depth) {
    clock.time += 60_000;
    return app.sync.descend(depth);
  }
  const app = await open(t, "imports", { clock, host: { reenter }, env: { COWRT: "quantum=1" } });
  const outcome = await app.call("descend", [2], { timeout: 1000 }).catch((error) => error.message);
  assert.ok(outcome === 3 || outcome === "descend timed out", outcome);
  assert.equal(app.sync.descend(1), 1);
});

test("many calls share one listener of their signal", async (t) => {
  const app = await open(t, "calls", { clock: new VirtualClock() });
  const controller = new AbortController();
  const { signal } = controller;
  const calls = Array.from({ length: 1000 }, () => app.call("sleep_guarded", [1e9], { signal }));
  assert.equal(getEventListeners(signal, "abort").length, 1);
  controller.abort(reason);
  for (const outcome of await Promise.allSettled(calls)) assert.equal(outcome.reason, reason);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("a signal or a time limit closes a command", async (t) => {
  const host = { fetch: () => new Promise(() => {}) };
  const clock = new VirtualClock();
  const app = await open(t, "command", { host, clock, stdout() {} });
  await assert.rejects(app.run({ timeout: 100 }), TimeoutError);
  assert.throws(() => app.alloc(1), ClosedError);

  const controller = new AbortController();
  const running = (await open(t, "command", { host, clock, stdout() {} })).run({
    signal: controller.signal,
  });
  controller.abort("no Error");
  await assert.rejects(running, (error) => error === "no Error");
  assert.equal(clock.armed, 0);
});
