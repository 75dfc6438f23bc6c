// Runs in a page and in a worker, and reports what it saw.
import { load } from "./cowrt.js";

/** Counts the timers that are asked for during `work`, which never fire, and the thread's own tasks. */
async function withoutTimers(work) {
  const [original, seen] = [globalThis.setTimeout, { timers: 0, tasks: 0 }];
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => port2.postMessage(seen.tasks++);
  port2.postMessage(0);
  globalThis.setTimeout = () => seen.timers++;
  await work(seen);
  globalThis.setTimeout = original;
  port1.close();
  return seen.timers;
}

export async function check() {
  const calls = await load("calls.wasm");
  const seen = { ticker: await calls.exports.start_ticker() };
  const trap = await calls.exports.trap_after_sleep().catch((error) => error);
  seen.trap = [trap.name, /inner_frame[^]*outer_frame/.test(trap.guestStack.join())];

  const busy = await load(fetch("calls.wasm"));
  busy.sync.say_hello();
  busy.sync.start_spinner();
  seen.timers = await withoutTimers(async (counts) => {
    seen.yields = await busy.exports.yield_times(1000);
    while (counts.tasks < 10) await busy.exports.add(1, 2);
  });
  seen.stopped = await busy
    .call("spin", [], { signal: AbortSignal.timeout(20) })
    .catch((error) => error.name);
  busy.close();

  const host = {
    fetch: async (key) => key,
    reenter: (depth) => nesting.sync.descend(depth),
    text: async () => "größe",
    fill() {},
  };
  const nesting = await load(new URL("imports.wasm", import.meta.url), { imports: { host } });
  seen.imports = await Promise.all([
    nesting.exports.fetch_all(100),
    nesting.exports.descend(5),
    nesting.exports.text_length(0),
  ]);

  seen.output = "";
  const stdout = (chunk) => (seen.output += new TextDecoder().decode(chunk));
  for (const args of [
    ["日本", "echo"],
    ["", "cat"],
    ["", "high"],
  ]) {
    await (
      await load("system.wasm", { args, stdout, stdin: new Blob(["input\n"]).stream() })
    ).run();
  }
  return seen;
}

export async function checkBare(module) {
  let report = "";
  const app = await load(module, {
    env: { COWRT: "gcstress=1" },
    stderr: (chunk) => (report += new TextDecoder().decode(chunk)),
    imports: {
      host: {
        async shout(text, length) {
          return this.memory.string(text, length).toUpperCase();
        },
      },
    },
  });
  const counter = app.callSync("counter_new", [], { returns: "handle" });
  const text = await app.call("relay", ["grün"], { returns: "string" });
  const counts = [app.sync.counter_next(counter), await app.exports.counter_next(counter)];
  counter.dispose();
  const word = typeof app.sync.counter_new();
  const { message } = await app.exports.fail().catch((error) => error);
  return [word, text, counts, message, report.split("\n")[0]];
}
