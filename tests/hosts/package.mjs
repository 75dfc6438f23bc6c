// Runs a command under the npm package: package.mjs [--virtual-clock] app.wasm [argument].
// A guest without WASI gets the argument from an import.
import process from "node:process";
import { load } from "cowrt";

/** A reading takes a microsecond, and a wait takes what it asked for. */
function virtualClock() {
  let now = 1000;
  return {
    now: () => (now += 0.001),
    setTimeout(callback, milliseconds) {
      const deadline = now + milliseconds;
      return setImmediate(() => {
        now = Math.max(now, deadline);
        callback();
      });
    },
    clearTimeout: clearImmediate,
  };
}

const args = process.argv.slice(2);
const clock = args[0] === "--virtual-clock" && args.shift() ? virtualClock() : undefined;
const argument = Buffer.from(args[1] ?? "");
const test = {
  argument(start, capacity) {
    this.memory.write(start, argument.subarray(0, capacity));
    return argument.length;
  },
};

const app = await load(args[0], { args, env: { COWRT: process.env.COWRT }, clock, imports: { test } });
process.exitCode = await app.run();
