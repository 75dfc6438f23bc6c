// The npm package as a recorder and a replayer: recording.mjs ACTION FILE app.wasm [args].
// `hurry` records on a clock that jumps, and `host` records a session with tests/guests/replay/reactor.c.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { CowrtError, load, replay } from "cowrt";

const [action, file, ...args] = process.argv.slice(2);
const options = { args, env: { COWRT: process.env.COWRT, NAME: "node" }, record: file };

const host = {
  async fetch(key) {
    const text = this.memory.string(key);
    await sleep(1);
    return text.toUpperCase();
  },
  async fill(buffer, length) {
    await sleep(1);
    this.memory.write(buffer, "written");
    this.memory.view(buffer + length / 2, 6).set(Buffer.from("viewed"));
  },
  reenter(factor, wide) {
    return this.app.sync.show(this.app.sync.open(0), "nested") * factor + Number(wide >> 40n);
  },
};

async function session() {
  const app = await load(args[0], { ...options, imports: { host } });
  await app.exports.listen();
  const box = await app.call("open", [Date.now() % 1000], { returns: "handle" });
  const buffer = app.alloc("lent");
  for (let round = 0; round < 3; round++) {
    app.memory.write(box.address + 4, `round ${round}`);
    app.memory.data.setInt32(box.address, 100 * round, true);
    app.memory.write(buffer.address + 3, "dts"[round]);
    await app.exports.show(box, String(Math.random()));
    await app.exports.show(box, buffer, 4);
    app.post(1, box.address);
    app.post(2, round);
    await Promise.all(["a", "bb", "ccc"].map((key) => app.exports.load(key)));
  }
  box.dispose();
  buffer.dispose();
  app.close();
  return 0;
}

function jumpingClock() {
  let now = 0;
  const jump = (callback, milliseconds) => setImmediate(() => callback((now += milliseconds)));
  return { now: () => now, setTimeout: jump, clearTimeout: clearImmediate };
}

const actions = {
  record: async () =>
    (await load(args[0], { ...options, files: { "data/input": "0123456789" } })).run(),
  hurry: async () => (await load(args[0], { ...options, clock: jumpingClock() })).run(),
  host: session,
  replay: () => replay(file, args[0], { settings: process.env.COWRT }),
};

try {
  process.exitCode = await actions[action]();
} catch (error) {
  if (!(error instanceof CowrtError)) throw error;
  console.error(`cowrt: ${error.message}`);
  process.exitCode = error.code === "damaged" || error.code === "unreadable" ? 1 : 2;
}
