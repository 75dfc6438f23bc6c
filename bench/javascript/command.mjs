// Runs a command twice, under the npm package or on node:wasi, and prints the processor time of each
// run, in all threads. The first includes the engine's compiling, of the module and of the host.
import { readFileSync } from "node:fs";

const [host, path] = process.argv.slice(2);
const module = await WebAssembly.compile(readFileSync(path));

/** @returns {Promise<() => number | Promise<number>>} runs it, and gives its status */
async function instantiate() {
  if (host === "cowrt") {
    const app = await (await import("cowrt")).load(module, { stdout() {} });
    return () => app.run();
  }
  const wasi = new (await import("node:wasi")).WASI({ version: "preview1" });
  const instance = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: wasi.wasiImport });
  return () => wasi.start(instance);
}

for (const title of ["first", "second"]) {
  const run = await instantiate();
  const before = process.cpuUsage();
  if ((await run()) !== 0) throw new Error(`${path} failed`);
  const { user, system } = process.cpuUsage(before);
  console.log(`${title} run ${user + system}`);
}
