// Prints the microseconds that one call takes, in one way. Each way has a process of its own, so that
// no other has shaped the engine's code for the loop.
import { readFileSync } from "node:fs";
import { load } from "cowrt";

const CALLS = 2_000_000;
const [way, module, name] = process.argv.slice(2);

/** @returns {Promise<Function>} */
async function find() {
  if (way === "bare")
    return /** @type {Function} */ (
      (await WebAssembly.instantiate(readFileSync(module))).instance.exports[name]
    );
  const app = await load(module);
  // A real host calls several exports through the package's code.
  for (let call = 0; call < 10_000; call++)
    await app.exports.digits(app.sync.add(app.sync.digits(call, 10), 1), 10);
  return way === "sync" ? app.sync[name] : app.exports[name];
}

const target = await find();

function callAll() {
  for (let call = 0; call < CALLS; call++) target(call & 63, 10);
}

async function awaitAll() {
  for (let call = 0; call < CALLS; call++) await target(call & 63, 10);
}

const batch = way === "async" ? awaitAll : callAll;
// These let the engine optimise the loop.
await batch();
await batch();
const before = process.cpuUsage();
await batch();
const { user, system } = process.cpuUsage(before);
console.log((user + system) / CALLS);
