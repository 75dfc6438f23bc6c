// What guests leave of the event loop.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Alarm, Alarms } from "../src/loop/alarms.js";
import { VirtualClock } from "./support/clock.js";
import { build, everyWay, open } from "./support/guests.js";
import { runProgram } from "./support/node.js";

/** Counts the host's own tasks during `work`, and the longest time between two. */
async function watch(clock, work) {
  const seen = { tasks: 0, longest: 0 };
  let [last, isDone] = [clock.time, false];
  function task() {
    seen.longest = Math.max(seen.longest, clock.time - last);
    last = clock.time;
    seen.tasks++;
    if (!isDone) setImmediate(task);
  }
  task();
  await work();
  isDone = true;
  task();
  return seen;
}

/** Two slices can fall between two tasks: one from the test's own task, and one from a tick. */
const LONGEST_BLOCK = 6.5;

everyWay(
  "with timers clamped to a second, yields use none, and the host's tasks run",
  async ({ start, clock }) => {
    clock.distort = (milliseconds) => Math.max(milliseconds, 1000);
    clock.step = 0.1;
    const app = await start("calls");
    app.sync.start_spinner();
    const { tasks, longest } = await watch(clock, async () =>
      assert.equal(await app.exports.yield_times(1000), 1000),
    );
    assert.equal(clock.everArmed, 0);
    assert.ok(tasks > 2 && longest < LONGEST_BLOCK, `${tasks} tasks, ${longest} ms`);
  },
);

test("a long run of awaited short calls returns to the event loop", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, "calls", { clock });
  const { tasks, longest } = await watch(clock, async () => {
    for (let call = 0; call < 20_000; call++) await app.exports.add(call, 1);
  });
  assert.ok(tasks < 1000 && longest < LONGEST_BLOCK, `${tasks} tasks, ${longest} ms`);
});

test("several guests share one slice and one timer, and each makes progress", async (t) => {
  const clock = new VirtualClock();
  const apps = await Promise.all(Array.from({ length: 10 }, () => open(t, "calls", { clock })));
  const { longest } = await watch(clock, async () => {
    await Promise.all(apps.map((app) => app.exports.start_ticker()));
  });
  assert.ok(longest < LONGEST_BLOCK);
  for (const app of apps) app.sync.start_spinner();
  const busy = await watch(clock, async () => {
    for (let call = 0; call < 2000; call++) await apps[call % 10].exports.add(call, 1);
  });
  assert.ok(busy.longest < LONGEST_BLOCK, `${busy.longest} ms`);
  assert.ok(apps.every((app) => app.sync.spins() !== 0 && app.sync.ticks() > 7));
  assert.equal(clock.mostArmed, 1);
});

test("a sleep takes one timer, and never ends early, however the host's timers err", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, "calls", { clock });
  await app.exports.nap(1000);
  assert.equal(clock.everArmed, 1);
  clock.distort = (milliseconds) => milliseconds / 2;
  for (const milliseconds of [0, -1, 1, 100])
    assert.ok((await app.exports.nap(milliseconds)) >= milliseconds * 1e6);
  await assert.rejects(app.call("nap", [2 ** 31 - 1], { timeout: 1000 }), /timed out/);
  app.call("wait_at_gate", [0], { timeout: 2 ** 40 }).catch(() => {});
  await clock.sleep(10);
  assert.equal(clock.armed, 1);
});

test("Node ends by itself once its guests have exited, are closed, or are idle", () => {
  const { status, stdout, stderr } = runProgram(`
    const [exiting, closing, idle] = await Promise.all([1, 2, 3].map(() => load(${JSON.stringify(build("calls"))})));
    console.log(await exiting.exports.exit_with_timers(3).catch((error) => error.status));
    closing.sync.start_spinner();
    console.log(await closing.exports.start_ticker());
    closing.close();
    await idle.call("nap", [1], { timeout: 1e9 });
    idle.exports.wait_at_gate(0);`);
  assert.deepEqual([status, stdout, stderr], [0, "3\n7\n", ""]);
});

test("the first alarm is the earliest, whatever is set, moved and removed", () => {
  let seed = 1;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const heap = new Alarms();
  const alarms = Array.from({ length: 40 }, () => new Alarm(() => {}));
  for (let step = 0; step < 20_000; step++) {
    const alarm = random(4) === 0 && heap.first ? heap.first : alarms[random(alarms.length)];
    heap.set(alarm, random(3) === 0 ? Infinity : random(100));
    assert.equal(
      heap.first?.deadline ?? Infinity,
      Math.min(...alarms.map((each) => each.deadline)),
    );
  }
});
