// Runs a WASI command under the host protocol, in slices of a few clock readings.
import { Exit, Host, MAIN, RETURNED } from "./protocol.mjs";

const [path, ...args] = process.argv.slice(2);
try {
  const host = new Host(path, { args });
  const state = host.settle(host.call("_start", [], MAIN));
  if (state !== RETURNED) throw new Error(`the command stopped in state ${state}`);
} catch (error) {
  if (!(error instanceof Exit)) throw error;
  process.exitCode = error.status;
}
