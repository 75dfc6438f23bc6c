// Logs, as `cowrt view` reads them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { replay } from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { cowrt, save, shares, view } from "./support/files.js";
import { build, open } from "./support/guests.js";

const guest = (name) => `tests/guests/observing/${name}`;

test("time is split as the program splits it, below whole stacks", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, guest("split"), { clock, stdout() {} });
  Object.defineProperty(performance, "now", { value: () => clock.time, configurable: true });
  t.after(() => delete performance.now);
  const log = app.observe({ cpu: true });
  assert.equal(await app.run(), 0);
  const { stderr } = view(t, log.end(), build(guest("split")), "--cpu-profile");
  assert.ok(Math.abs(shares(stderr, "three")[0] - 75) < 4 && Math.abs(shares(stderr, "one")[0] - 25) < 4, stderr);
  assert.ok(shares(stderr, "outer")[1] > 99, stderr);
});

test("allocations are split as the program splits them", async (t) => {
  const app = await open(t, guest("allocates"), { stdout() {} });
  const chunks = [];
  const log = app.observe({ allocations: true, write: (chunk) => chunks.push(chunk) });
  await app.run();
  assert.equal(log.end().length, 0);
  const { stderr } = view(t, Buffer.concat(chunks), build(guest("allocates")), "--alloc-profile");
  assert.ok(Math.abs(shares(stderr, "three")[0] - 60) < 3 && shares(stderr, "outer")[1] === 100, stderr);
});

test("a guest that has trapped gives its timeline and its heap", async (t) => {
  const app = await open(t, guest("story"), { args: ["story", "trap"], clock: new VirtualClock() });
  const log = app.observe({ timeline: true });
  await assert.rejects(app.run(), { name: "TrapError" });
  log.heapSnapshot();
  const [bytes, module] = [log.end(), build(guest("story"))];
  const { traceEvents } = JSON.parse(readFileSync(view(t, bytes, module, "--trace").file, "utf8"));
  for (const name of ["main", "mark", "sweep", "between calls", "heap", "heap snapshot"]) {
    assert.ok(traceEvents.some((event) => event.name === name), name);
  }
  const { stdout } = cowrt("why", view(t, bytes, module, "--heap-snapshot").file);
  assert.match(stdout, /-> object of 1048576 bytes/);
});

test("a guest without WASI is observed too", async (t) => {
  const flags = ["--target=wasm32-unknown-unknown"];
  const app = await open(t, "bench/workloads/observing/list", { flags });
  const log = app.observe({ allocations: true, timeline: true });
  await app.exports.grow(100_000);
  log.heapSnapshot();
  const [bytes, module] = [log.end(), build("bench/workloads/observing/list", ...flags)];
  assert.equal(shares(view(t, bytes, module, "--alloc-profile").stderr, "grow")[1], 100);
  const { stdout } = cowrt("why", view(t, bytes, module, "--heap-snapshot").file);
  assert.match(stdout, / 100000 × object of 16 bytes/);
});

test("a replay is observed, and prints the same", async (t) => {
  const module = build(guest("timers"));
  const recording = save(t, "");
  const { stdout } = cowrt("run", "--record", recording, module);
  const [printed, chunks] = [[], []];
  const observe = { timeline: true, cpu: true, allocations: true, snapshots: true, write: (it) => chunks.push(it) };
  assert.equal(await replay(recording, module, { stdout: (it) => printed.push(it), observe }), 0);
  assert.equal(String(Buffer.concat(printed)), stdout);
  assert.equal(shares(view(t, Buffer.concat(chunks), module, "--alloc-profile").stderr, "worker")[0], 100);
});

test("a sink that throws does not stop the guest, and misuse is named", async (t) => {
  const app = await open(t, guest("holds"), { stdout() {} });
  assert.throws(() => app.observe({ cpu: "yes" }), /cpu must be/);
  const log = app.observe({ snapshots: true, write: () => assert.fail("full") });
  assert.throws(() => app.observe(), /after the last has ended/);
  assert.equal(await app.run(), 0);
  assert.throws(() => log.end(), /full/);
  assert.throws(() => log.heapSnapshot(), /has ended/);
  const bare = await open(t, guest("story"), { flags: ["--no-observe"] });
  assert.throws(() => bare.observe(), /--no-observe/);
});
