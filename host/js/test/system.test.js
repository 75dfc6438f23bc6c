// What a guest has of WASI.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { ImportError, MemoryError, TimeoutError } from "cowrt";
import { VirtualClock } from "./support/clock.js";
import { ROOT, build, open } from "./support/guests.js";
import { runProgram } from "./support/node.js";

async function run(t, args, options) {
  const [out, err] = [[], []];
  const sinks = { stdout: (chunk) => out.push(chunk), stderr: (chunk) => err.push(chunk) };
  const app = await open(t, "system", { args: ["system", ...args], ...sinks, ...options });
  const status = await app.run();
  return {
    app,
    status,
    stdout: Buffer.concat(out).toString(),
    stderr: Buffer.concat(err).toString(),
  };
}

test("a command's status is what main returns", async (t) => {
  assert.equal((await run(t, [])).status, 0);
  assert.equal((await run(t, ["42"])).status, 42);
});

test("arguments and variables need not be ASCII, and none is inherited", async (t) => {
  const args = ["echo", "größe 日本語".repeat(50), "", "🦀"];
  const { stdout, stderr } = await run(t, args, { env: { GRÜN: "é=è", UNSET: undefined } });
  assert.equal(stdout, `system\n${args.join("\n")}\n`);
  assert.equal(stderr, "GRÜN=é=è\n");
  assert.equal((await run(t, ["echo"])).stderr, "");
});

test("standard input is empty, text, bytes or a stream", async (t) => {
  const input = "\ufeffnaïve\r\n".repeat(1000);
  async function* pieces() {
    yield input.slice(0, 99);
    yield "";
    yield Buffer.from(input.slice(99));
  }
  assert.equal((await run(t, ["cat"])).stdout, "");
  for (const stdin of [input, Buffer.from(input), pieces(), new Blob([input]).stream()]) {
    assert.equal((await run(t, ["cat"], { stdin })).stdout, input);
  }
});

test("a guest has only the files that it was given, and changes only its copies", async (t) => {
  assert.equal((await run(t, ["copy", build("system"), "out"])).status, 1);
  const files = { "/data/ä/in.txt": "text", "./old": Buffer.from("old") };
  const { app, status } = await run(t, ["copy", "data/ä/in.txt", "/old"], { files });
  assert.equal(status, 0);
  assert.equal(Buffer.from(app.readFile("/old")).toString(), "text");
  assert.equal(files["./old"].toString(), "old");
  assert.equal(app.readFile("data"), undefined);
  assert.equal((await run(t, ["copy", "/../old", "out"], { files })).status, 1);
  for (const clash of [{ a: "", "a/b": "" }, { "a/b": "", a: "" }, { "../a": "" }, { "/": "" }]) {
    await assert.rejects(run(t, [], { files: clash }), /cannot be a file's path/);
  }
});

test("poll_oneoff gives the first of several timers, absolute or not", async (t) => {
  assert.equal((await run(t, ["timers"], { clock: new VirtualClock() })).stdout, "0 1 2 20\n");
});

test("a time limit stops a sleep of a guest without a scheduler", async (t) => {
  await assert.rejects(run(t, ["sleep"], { clock: new VirtualClock(), timeout: 10 }), TimeoutError);
});

test("system calls take addresses past 2 GiB", async (t) => {
  const { status, stdout } = await run(t, ["high"], { stdin: "from above" });
  assert.deepEqual([status, stdout], [0, "from above"]);
});

test("a guest that lies to a system call harms only itself", async (t) => {
  const [INVAL, NOTSUP] = [28, 58];
  assert.equal((await run(t, ["many-vectors"])).status, INVAL);
  assert.equal((await run(t, ["socket"])).status, NOTSUP);
  await assert.rejects(
    run(t, ["long-vector"]),
    (error) => error instanceof ImportError && error.cause instanceof MemoryError,
  );
});

test("output that cannot be taken ends the guest", async (t) => {
  const cause = new Error("disk full");
  const stdout = () => {
    throw cause;
  };
  await assert.rejects(run(t, ["echo"], { stdout }), { name: "ImportError", cause });
});

test("by default, all output goes to the process's streams in order with the host's", () => {
  const { status, stdout, stderr } = runProgram(`
    const app = await load(${JSON.stringify(build("system"))}, { args: ["system", "lines", "20000"] });
    console.log("before");
    process.exitCode = 5 + await app.run();
    console.log("after");`);
  const lines = Array.from({ length: 20000 }, (_, line) => String(line).padStart(99, "0"));
  assert.deepEqual([status, stderr], [5, ""]);
  assert.ok(stdout === ["before", ...lines, "after", ""].join("\n"));
});

test("a reader that goes away ends the guest, and not its host", async () => {
  const program = `import { load } from "cowrt";
    const app = await load(${JSON.stringify(build("system", "--polls=all"))}, { args: ["", "lines", "100000000"] });
    console.error(await app.run().catch((error) => error.cause.code));`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program], { cwd: ROOT });
  child.stdout.once("data", () => child.stdout.destroy());
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "exit")]);
  assert.deepEqual([status, stderr], [0, "EPIPE\n"]);
});
