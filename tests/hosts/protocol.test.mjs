// Drives tests/guests/embedding/protocol.c, whose module is the argument.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ASLEEP, ENDED, ENDING, Host, IDLE, IN_IMPORT, LATER, PARK, RETURNED, RUNNABLE, SYNC, WAITING } from "./protocol.mjs";

const IS_STRESSED = Boolean(process.env.COWRT?.includes("gcstress"));

const start = (options) => new Host(process.argv[2], options);
const KINDS_OF_WAIT = 14;

for (let kind = 0; kind < KINDS_OF_WAIT; kind++) {
  test(`a call in wait ${kind} is cancelled, makes its deferred calls and leaves nothing`, () => {
    const host = start();
    const call = host.call("wait_guarded", [kind]);
    for (let slice = 0; slice < 3; slice++) host.run();
    assert.equal(host.cancel(call), ENDING);
    host.run();
    assert.equal(host.cancel(call), ENDING, "a second request changes nothing");
    assert.equal(host.settle(call), ENDED);
    assert.equal(host.settle(), IDLE);
    const left = ["cleanups_made", "timers", "channel_is_ready"].map((name) => host.sync(name));
    assert.deepEqual(left, [1, 0, 0]);
  });
}

test("a cancelled waiter lets those behind it have a semaphore's permits", () => {
  const host = start();
  const [large, small] = [5, 1].map((permits) => host.call("acquire", [permits]));
  host.sync("release", 2);
  assert.equal(host.settle(small), IDLE);
  assert.equal(host.cancel(large), ENDING);
  assert.equal(host.settle(small), RETURNED);
});

test("a wait for a condition is cancelled only if no deferred call could unlock its mutex", () => {
  const host = start();
  const [plain, guarded] = ["wait_for_signal", "wait_for_signal_guarded"].map((name) => host.call(name));
  host.settle();
  assert.deepEqual([host.cancel(plain), host.cancel(guarded)], [ENDING, LATER]);
  host.sync("signal_one");
  host.settle();
  assert.deepEqual([plain.state, guarded.state, host.sync("is_unlocked")], [ENDED, RETURNED, 1]);
});

for (const name of ["read_locked", "pause_collector"]) {
  test(`${name} is cancelled only once it has let go`, () => {
    const host = start();
    const call = host.call(name);
    assert.equal(host.run(), ASLEEP);
    assert.equal(host.cancel(call), LATER);
    host.settle();
    assert.equal(host.cancel(call), ENDING);
    assert.equal(host.settle(call), ENDED);
  });
}

test("a call whose stack another goroutine points into is not ended, and learns of the request", () => {
  const host = start();
  const call = host.call("fan_out");
  while (host.run() === RUNNABLE);
  assert.equal(host.cancel(call), LATER);
  assert.equal(host.settle(call), RETURNED);
  assert.equal(call.value, 1);
});

test("an import is stopped before its caller is ended", () => {
  const host = start({ imports: { fetch: () => PARK } });
  const call = host.call("fetch_indirectly", [1]);
  assert.equal(host.settle(), WAITING);
  assert.deepEqual([host.cancel(call), host.cancel(call), host.cancel(call, true)], [IN_IMPORT, IN_IMPORT, ENDING]);
  host.wake(call.id, 0);
  assert.equal(host.settle(), IDLE);
  assert.equal(call.state, ENDED);
});

test("ids that name nothing are ignored", () => {
  const host = start();
  const call = host.call("acquire", [1]);
  for (const id of [0n, 1n, call.id + 1n, call.id + 2n ** 32n, -1n]) {
    host.wake(id);
    assert.equal(host.cancel({ id }), ENDING);
  }
  host.wake(call.id);
  assert.equal(host.exports["cowrt.park"](), 0n);
  assert.equal(host.settle(call), IDLE);
});

test("an import that is called through a pointer waits, and its caller's objects live", () => {
  const host = start({ imports: { fetch: () => PARK } });
  const calls = [1, 2].map((key) => host.call("fetch_indirectly", [key]));
  host.settle();
  host.sync("collect");
  host.wake(host.parked[1], 20);
  host.wake(host.parked[0], 10);
  host.settle();
  assert.deepEqual(calls.map((call) => call.value), [1010, 1020]);
});

test("arguments and results of every type pass through a wait", () => {
  const seen = [];
  const host = start({ imports: { mixed: (...args) => (seen.push(args), PARK) } });
  const call = host.call("mix", [2n ** 40n, 0.5]);
  for (const result of [0.25, 8]) {
    host.settle(call);
    host.wake(host.parked.pop(), result);
  }
  host.settle(call);
  assert.deepEqual(seen, [[2n ** 40n, 0.5], [2n ** 40n + 1n, 0.5]]);
  assert.equal(call.value, 8.25);
});

for (const attach of [true, false]) {
  test(`a nested call has its own state, and a collection that it asks for waits; attached: ${attach}`, () => {
    const host = start({ attach, imports: { reenter: () => host.exports.disturb(0) } });
    const before = host.exports.collections();
    const collections = host.exports.keep_state_around_nested_call(0);
    assert.equal(collections > 0, IS_STRESSED);
    assert.ok(host.exports.collections() > before);
  });
}

test("a nested call that blocks becomes pending, and outlives the call below it", () => {
  let nested;
  const host = start({ imports: { reenter: () => ((nested = host.call("disturb", [1])), 5) } });
  assert.equal(host.sync("keep_state_around_nested_call", 0), 5);
  assert.equal(nested.state, WAITING);
  assert.equal(host.settle(nested), RETURNED);
  assert.ok(nested.value >= 1);
});

test("on a stock host, a nested call that blocks is fatal", () => {
  const host = start({ attach: false, imports: { reenter: () => host.exports.disturb(1) } });
  assert.throws(() => host.exports.keep_state_around_nested_call(0), { status: 2 });
});

test("a nested call recurses past the engine's stack", () => {
  const host = start({ imports: { reenter: (depth) => host.sync("go_deep", depth) } });
  // Under gcstress each call collects, and so reads all the frames below it.
  const depth = IS_STRESSED ? 2000 : 100_000;
  assert.equal(host.sync("keep_state_around_nested_call", depth), depth);
});

test("jumps after nested calls do not use up the linker's stack", () => {
  const host = start({ imports: { reenter: () => host.sync("go_deep", 1) } });
  host.slice = 0n;
  const call = host.call("jump_after_nested_calls", [100]);
  assert.equal(host.settle(call), RETURNED);
  assert.equal(call.value, 0);
});

test("a synchronous call runs its coroutines, nothing else, and reads no clock", () => {
  const host = start();
  host.sync("start_counter");
  host.run();
  const before = host.clockReads;
  assert.equal(host.sync("use_coroutine"), 123);
  assert.equal(host.clockReads, before);
  assert.equal(host.call("acquire", [1], SYNC).state, WAITING);
});

test("a root chain that a call has left behind is a root between calls", () => {
  const host = start();
  host.sync("leave_root");
  host.sync("start_collection");
  host.settle();
  assert.equal(host.sync("left_root"), 42);
});

test("the queue of events holds 1,024", () => {
  const host = start();
  let taken = 0;
  while (host.exports["cowrt.post"](1, 2n)) taken++;
  assert.equal(taken, 1024);
});

test("a fatal condition leaves its report in the port", () => {
  const host = start();
  assert.throws(() => host.sync("release", -1) + host.sync("release", 1), { status: 2, message: /^cowrt: a semaphore's count overflows\n$/ });
});
