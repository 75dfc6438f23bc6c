// The package's own side of record and replay. tests/suite/replay/ has the rest, on both hosts.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { load, replay } from "cowrt";
import { ROOT, build } from "./support/guests.js";

const file = (name) => readFileSync(join(ROOT, "tests/recordings/v1", name));
const RACY = file("racy.wasm");

/** Gives what `use(sink)` has written to the sink. */
async function written(use) {
  const chunks = [];
  await use((chunk) => void chunks.push(chunk));
  return Buffer.concat(chunks);
}

test("a function takes the recording, and its bytes replay", async () => {
  let output;
  const recording = await written(async (record) => {
    output = await written(async (stdout) => (await load(RACY, { record, stdout })).run());
  });
  assert.match(String(output), /objects/);
  assert.deepEqual(await written((stdout) => replay(recording, RACY, { stdout })), output);
});

test("a destination that fails ends the guest, and leaves a recording that is only cut", async () => {
  let output;
  const recording = await written(async (keep) => {
    let chunks = 0;
    const record = (chunk) => (++chunks < 12 ? keep(chunk) : assert.fail("the disk is full"));
    output = await written(async (stdout) => {
      const app = await load(RACY, { record, stdout });
      await assert.rejects(app.run(), { code: "unwritable", message: /the disk is full/ });
    });
  });
  const replayed = await written((stdout) =>
    assert.rejects(replay(recording, RACY, { stdout }), { name: "RecordingError", code: "cut" }),
  );
  assert.ok(String(output).startsWith(String(replayed)));
});

test("a destination that closes the guest gets a whole recording", async () => {
  const recording = await written(async (keep) => {
    let [app, chunks] = [undefined, 0];
    const record = (chunk) => (keep(chunk), ++chunks === 12 && app.close());
    app = await load(RACY, { record, stdout() {} });
    await assert.rejects(app.run(), { name: "ClosedError" });
  });
  await assert.rejects(replay(recording, RACY, { stdout() {} }), { code: "stopped" });
});

test("readings of clocks replay, and so does one that fails", async () => {
  const wasm = build("clocks");
  const recording = await written(async (record) => {
    const app = await load(wasm, { record });
    assert.deepEqual([0, 1, 99, 0].map((id) => app.sync.read_clock(id) > 0n), [true, true, false, true]);
    app.close();
  });
  // A replay checks each result.
  assert.equal(await replay(recording, wasm), 0);
});

test("a call through a table that reaches an import is refused", async () => {
  const app = await load(build("clocks", "-Wl,--export-table"), { record() {} });
  const callback = app.exports.__indirect_function_table.get(app.sync.callback_index());
  assert.throws(callback, { code: "unrecordable", message: /through a table.*clock_time_get/ });
});

test("an argument of the wrong type leaves no event", async () => {
  const wasm = file("reactor.wasm");
  const host = { fetch() {}, fill() {}, reenter() {} };
  const recording = await written(async (record) => {
    const app = await load(wasm, { record, imports: { host } });
    assert.throws(() => app.sync.open(1n), TypeError);
    app.sync.open(1);
    app.close();
  });
  assert.equal(await replay(recording, wasm), 0);
});

test("writes to the raw buffer replay, in an import and between calls", async () => {
  const wasm = build("tests/guests/replay/reactor");
  let output;
  const recording = await written(async (record) => {
    output = await written(async (stdout) => {
      const put = (address, text) => Buffer.from(app.exports.memory.buffer).write(text, address);
      const host = { fetch: () => "value", fill: (buffer) => void put(buffer, "filled"), reenter: () => 0 };
      const app = await load(wasm, { record, stdout, imports: { host } });
      const box = await app.call("open", [1], { returns: "handle" });
      put(box.address + 4, "between");
      app.observe({ timeline: true });
      await app.exports.show(box, "bytes");
      await app.exports.load("key");
      assert.throws(() => app.exports.memory.grow(1), /grows memory cannot be recorded/);
      app.close();
    });
  });
  assert.match(String(output), /box 1: between[^]*value, filled/);
  for (const settings of ["", "gcstress=1"])
    assert.deepEqual(await written((stdout) => replay(recording, wasm, { stdout, settings })), output);
});

test("what cannot be recorded or replayed is refused with its cause", async () => {
  const compiled = new WebAssembly.Module(RACY);
  await assert.rejects(load(compiled, { record() {} }), /takes the module's bytes/);
  await assert.rejects(load(RACY, { record: 7 }), /record must be a path or a function/);
  await assert.rejects(replay(file("racy.rec"), RACY, { COWRT: "" }), /unknown option COWRT/);
  await assert.rejects(replay(join(ROOT, "missing.rec"), RACY), { code: "unreadable" });
  const stderr = await written(async (stderr) => {
    await replay(file("racy.rec"), RACY, { settings: "gcstres=1", stderr }).catch(() => {});
  });
  assert.match(String(stderr), /bad setting "gcstres=1"/);
});
