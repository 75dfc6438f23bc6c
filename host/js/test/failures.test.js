// How a guest ends, and what its callers learn.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  ClosedError,
  ExitError,
  FatalError,
  ImportError,
  MemoryError,
  PoisonedError,
  TrapError,
} from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { everyWay, open } from "./support/guests.js";

async function failureOf(promise, type) {
  const error = await promise.then(assert.fail, (reason) => reason);
  assert.ok(error instanceof type, error);
  return error;
}

async function assertPoisoned(app, cause) {
  assert.equal(await app.closed, cause);
  assert.equal((await failureOf(app.exports.goroutines(), PoisonedError)).cause, cause);
  assert.throws(() => app.sync.goroutines(), PoisonedError);
  assert.throws(() => app.alloc(1), PoisonedError);
}

everyWay(
  "a trap has the frames from before a suspension, and fails every call",
  async ({ start, clock }) => {
    const app = await start("calls");
    await app.exports.start_ticker();
    const bystander = failureOf(app.exports.wait_at_gate(0), TrapError);
    const error = await failureOf(app.exports.trap_after_sleep(), TrapError);
    assert.match(error.guestStack.join("\n"), /inner_frame[^]*outer_frame/);
    assert.doesNotMatch(error.guestStack.join("\n"), /driver|cowrt\.resume/);
    assert.equal(await bystander, error);
    await assertPoisoned(app, error);
    assert.equal(clock.armed, 0);
  },
);

everyWay("a panic is fatal, with its cause and stack", async ({ start }) => {
  const app = await start("calls");
  const error = await failureOf(app.exports.panic_after_sleep(), FatalError);
  assert.deepEqual([error.message, error.status], ["panic: out of cheese", 2]);
  assert.match(error.guestStack.join("\n"), /inner_frame[^]*outer_frame/);
  await assertPoisoned(app, error);
});

everyWay(
  "an exit with timers pending leaves none armed, and at most one ever was",
  async ({ start, clock }) => {
    const app = await start("calls");
    const error = await failureOf(app.call("exit_with_timers", [3], { timeout: 1000 }), ExitError);
    assert.deepEqual(
      [error.name, error.status, clock.armed, clock.mostArmed],
      ["ExitError", 3, 0, 1],
    );
    await assertPoisoned(app, error);
  },
);

everyWay("an import that throws or rejects poisons the guest", async ({ start }) => {
  const cause = new Error("no such key");
  const throwing = () => {
    throw cause;
  };
  for (const fetch of [throwing, async () => throwing()]) {
    const app = await start("imports", { host: { fetch } });
    const error = await failureOf(app.exports.fetch_plus_one(1), ImportError);
    assert.deepEqual(
      [error.cause, error.message],
      [cause, "the import host.fetch failed: no such key"],
    );
    assert.match(error.guestStack.join("\n"), /fetch_plus_one/);
    await assertPoisoned(app, error);
  }
});

everyWay(
  "a trap in a nested call ends the outer one, even if the import catches it",
  async ({ start }) => {
    function reenter() {
      assert.throws(() => app.sync.trap_now(), TrapError);
      return 1;
    }
    const app = await start("imports", { host: { reenter } });
    await assertPoisoned(app, await failureOf(app.exports.call_back(1), TrapError));
  },
);

test("an import may throw anything, or give what the guest cannot take", async (t) => {
  const rejections = [undefined, null, "text", Object.create(null)].map(
    (reason) => () => Promise.reject(reason),
  );
  for (const fetch of [...rejections, () => 1n, async () => 1n, () => Symbol()]) {
    const app = await open(t, "imports", { host: { fetch } });
    await assertPoisoned(app, await failureOf(app.exports.fetch_plus_one(1), ImportError));
  }
});

test("a false pointer given to an import harms only the guest", async (t) => {
  const app = await open(t, "imports", {
    host: {
      fill(address, length) {
        this.memory.view(address, length).fill(1);
      },
    },
  });
  assert.ok(
    (await failureOf(app.exports.fill_at(-8, 100), ImportError)).cause instanceof MemoryError,
  );
});

test("endless recursion through the host ends the guest", async (t) => {
  const app = await open(t, "imports", { host: { reenter: (value) => app.sync.call_back(value) } });
  await assert.rejects(app.exports.call_back(1), /stack/);
  assert.throws(() => app.sync.goroutines(), PoisonedError);
});

test("an import can close its caller", async (t) => {
  const app = await open(t, "imports", {
    host: {
      fetch() {
        this.app.close();
      },
    },
  });
  await assert.rejects(app.exports.fetch_plus_one(1), ClosedError);
});

test("the end aborts the imports under way, whose promises may still settle", async (t) => {
  const clock = new VirtualClock();
  let signal;
  function fetch() {
    signal = this.signal;
    return clock.sleep(10).then(() => Promise.reject(new Error("late")));
  }
  const app = await open(t, "imports", { host: { fetch }, clock });
  const pending = failureOf(app.exports.fetch_plus_one(1), TrapError);
  await clock.sleep(1);
  assert.throws(() => app.sync.trap_now(), TrapError);
  assert.equal(signal.reason, await pending);
  await clock.sleep(20);
});

test("a command that deadlocks prints why, and has status 2", async (t) => {
  const chunks = [];
  const app = await open(t, "command", {
    args: ["command", "block"],
    stderr: (chunk) => chunks.push(chunk),
  });
  assert.equal(await app.run(), 2);
  assert.match(Buffer.concat(chunks).toString(), /^cowrt: .*deadlock/);
  assert.match((await app.closed).message, /deadlock/);
});

test("a wrong setting is named", async (t) => {
  const calling = open(t, "memory", { env: { COWRT: "quantom=1" } }).then((app) =>
    app.exports.collect(),
  );
  await assert.rejects(calling, { name: "FatalError", message: /quantom/ });
});

test("a failure is printed if, and only if, no caller learns of it", async (t) => {
  let printed = "";
  const options = {
    host: { note: () => Promise.reject(new Error("no paper")) },
    stderr: (chunk) => (printed += Buffer.from(chunk)),
  };
  await assert.rejects((await open(t, "notes", options)).exports.take_notes(1), ImportError);
  assert.equal(printed, "");
  const app = await open(t, "notes", options);
  await app.exports.start();
  await app.closed;
  assert.match(printed, /^cowrt: the import host.note failed: no paper\n[^]*note_later/);
});

test("an object for an i64 does not poison the guest", async (t) => {
  const app = await open(t, "notes");
  assert.throws(() => app.sync.negate({}), TypeError);
  assert.equal(app.sync.negate(1n), -1n);
});

test("a call from under a root callback is fatal", async (t) => {
  const clock = new VirtualClock();
  const app = await open(t, "rooted", { clock, host: { note: () => app.sync.pass() } });
  const collecting = app.exports.collect();
  await clock.sleep(10);
  // This leaves a spare record, so that the nested call needs nothing of the heap.
  app.sync.pass();
  await assert.rejects(collecting, { name: "FatalError", message: /root callback/ });
});

everyWay("a request recovers from its own failed import, and the others go on", async ({ start }) => {
  const fetch = (key) => {
    if (key === 4) throw new Error("at once");
    return key === 2 ? Promise.reject(new Error("later")) : Promise.resolve(key * 100);
  };
  const app = await start("recovering", { host: { fetch } });
  const results = await Promise.all([1, 2, 3, 4].map((key) => app.exports.handle(key)));
  assert.deepEqual(results, [100, -1, 300, -1]);
  assert.equal(app.sync.handle(4), -1);

  const error = await failureOf(app.exports.only_clean_up(2), ImportError);
  assert.equal(error.cause.message, "later");
  assert.match(error.guestStack.join("\n"), /only_clean_up/);
  assert.throws(() => app.sync.handle(1), PoisonedError);
});

test("a request recovers from the overflow of its stack", async (t) => {
  const app = await open(t, "recovering", { host: { fetch: (key) => key }, env: { COWRT: "maxstack=1M" } });
  assert.deepEqual(await Promise.all([-1, 5].map((key) => app.exports.handle(key))), [-2, 5]);
});
