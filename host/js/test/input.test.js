// Standard input that arrives while the guest runs.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { on } from "node:events";
import { readFileSync } from "node:fs";
import { PassThrough, Readable } from "node:stream";
import { test } from "node:test";

import { load, replay } from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { cowrt, save } from "./support/files.js";
import { build, everyWay, open } from "./support/guests.js";
import { converse } from "./support/node.js";

/** Each makes standard input of one of Node's streams. */
const KINDS = {
  "a stream of Node's": (keyboard) => keyboard,
  "a ReadableStream": (keyboard) => Readable.toWeb(keyboard),
  "an async iterable": (keyboard) => keyboard.iterator(),
};

/** Options for the task `prompt`, with a user who types each line after seeing the last answer. */
function dialogue(wrap = (keyboard) => keyboard) {
  const [keyboard, seen] = [new PassThrough(), []];
  function stdout(chunk) {
    seen.push(String(chunk));
    setImmediate(() => (seen.length < 4 ? keyboard.write(`${seen.length}\n`) : keyboard.end()));
  }
  return { seen, options: { args: ["", "prompt"], stdin: wrap(keyboard), stdout } };
}
const ANSWERS = ["?\n", "2\n", "4\n", "6\n"];

async function output(t, task, options) {
  let text = "";
  await (await open(t, "input", { args: ["", task], stdout: (chunk) => (text += chunk), ...options })).run();
  return text;
}

everyWay("a prompt answers each line of any stream, in a guest that starts no goroutine", async ({ start }) => {
  for (const wrap of Object.values(KINDS)) {
    const { seen, options } = dialogue(wrap);
    assert.equal(await (await start("input", options)).run(), 0);
    assert.deepEqual(seen, ANSWERS);
  }
});

everyWay("other goroutines run while one waits for input", async ({ start }) => {
  const stdin = new PassThrough();
  let [ticks, text] = [0, ""];
  const stderr = () => void (++ticks === 30 && stdin.end("21\n"));
  const app = await start("input", { flags: ["-DTICKER"], args: ["", "prompt"], stdin, stderr, stdout: (chunk) => (text += chunk) });
  assert.deepEqual([await app.run(), text], [0, "?\n42\n"]);
});

test("input wakes its reader without a timer", async (t) => {
  const { seen, options } = dialogue();
  const clock = { now: () => performance.now(), setTimeout() {}, clearTimeout() {} };
  await (await open(t, "input", { ...options, clock })).run();
  assert.deepEqual(seen, ANSWERS);
});

for (const [kind, wrap] of Object.entries(KINDS)) {
  test(`${kind} arrives whole, and is read only a little ahead of the guest`, async (t) => {
    const [input, chunks] = [randomBytes(5 << 20), []];
    const pieces = Array.from({ length: 53 }, (_, index) => input.subarray(index * 1e5, (index + 1) * 1e5));
    const stdout = (chunk) => chunks.push(chunk);
    await output(t, "cat", { stdin: wrap(Readable.from(pieces, { objectMode: false })), stdout });
    assert.ok(Buffer.concat(chunks).equals(input));

    let taken = 0;
    const endless = new Readable({ objectMode: true, highWaterMark: 1, read: () => endless.push(pieces[taken++ % 2]) });
    await output(t, "dawdle", { stdin: wrap(endless), clock: new VirtualClock() });
    assert.ok(taken > 0 && taken < 20, `${taken} pieces`);
  });

  test(`the error of ${kind} ends the guest, after what came before it`, async (t) => {
    const [keyboard, cause] = [new PassThrough(), new Error("unplugged")];
    keyboard.write("before");
    let text;
    const stdout = (chunk) => void ((text = String(chunk)), keyboard.destroy(cause));
    await assert.rejects(output(t, "cat", { stdin: wrap(keyboard), stdout }), { name: "ImportError", cause });
    assert.equal(text, "before");
  });
}

test("a chunk that is no text or bytes, and a stream that is cut off, are errors", async (t) => {
  await assert.rejects(output(t, "cat", { stdin: Readable.from([7]) }), /expected a string or bytes/);
  await assert.rejects(output(t, "cat", { stdin: new PassThrough().destroy() }), /closed before its end/);
});

test("a stream is left alone until the guest reads, and is let go when it ends", async (t) => {
  const keyboard = new PassThrough();
  keyboard.write("quit\n");
  await output(t, "terminal", { stdin: keyboard });
  await output(t, "prompt", { stdin: keyboard });
  keyboard.end("4\n");
  assert.equal(await output(t, "prompt", { stdin: keyboard }), "?\n8\n");

  const web = new ReadableStream({ start: (controller) => controller.enqueue("quit\n") });
  await output(t, "prompt", { stdin: web });
  assert.equal(web.locked, false);

  const typist = new PassThrough();
  const lines = (async function* () {
    for await (const [chunk] of on(typist, "data")) yield chunk;
  })();
  const waiting = output(t, "prompt", { stdin: lines, timeout: 20 });
  await assert.rejects(waiting, { name: "TimeoutError" });
  typist.write("late");
  assert.equal((await lines.next()).done, true);
});

test("Node ends with its guest, though process.stdin stays open", async () => {
  const program = `import { load } from "cowrt";
    await (await load(${JSON.stringify(build("input"))}, { args: ["", "prompt"], stdin: process.stdin })).run();`;
  const outcome = await converse(process.execPath, ["--input-type=module", "-e", program], ["21\n", "quit\n"]);
  assert.deepEqual(outcome, { status: 0, answers: ["?\n", "42\n"], stderr: "" });
});

test("input is a terminal if its stream is or the option says so, and only data can seek", async (t) => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true });
  assert.equal(await output(t, "terminal", { stdin: terminal }), "1 0\n");
  assert.equal(await output(t, "terminal", { stdin: terminal, terminal: false }), "0 0\n");
  assert.equal(await output(t, "terminal", { stdin: new PassThrough() }), "0 0\n");
  assert.equal(await output(t, "terminal", { stdin: new PassThrough(), terminal: true }), "1 0\n");
  assert.equal(await output(t, "terminal", { stdin: "text", terminal: true }), "0 1\n");
});

test("a guest can poll its input, and read it without blocking", async (t) => {
  const [stdin, seen] = [new PassThrough(), []];
  const stdout = (chunk) => void (seen.push(String(chunk)) === 1 && stdin.write("abc"));
  await output(t, "poll", { stdin, stdout, clock: new VirtualClock() });
  assert.deepEqual(seen, ["1 0\n", "1 3\n"]);
});

test("a read that cannot block is an error, and never the end of the input", async (t) => {
  await assert.rejects(output(t, "unswitched", { stdin: new PassThrough() }), /where its goroutine cannot block/);
});

test("a dialogue is replayed, by the package and by the command", async (t) => {
  const [{ options }, chunks, wasm] = [dialogue(), [], readFileSync(build("input"))];
  await (await load(wasm, { ...options, record: (chunk) => chunks.push(chunk) })).run();
  let text = "";
  assert.equal(await replay(Buffer.concat(chunks), wasm, { stdout: (chunk) => (text += Buffer.from(chunk)) }), 0);
  assert.equal(text, ANSWERS.join(""));
  assert.equal(cowrt("replay", save(t, Buffer.concat(chunks)), build("input")).stdout, text);
});
