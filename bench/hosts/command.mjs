// Runs a command under the npm package, and prints its memory as `cowrt run --stats` does, and the
// processor time of the run in all threads.
//
//   --wasi          runs it on node:wasi instead
//   --twice         runs it again, when the engine has finished compiling the module and the host
//   --cpu-profile   takes a CPU profile
//   --record=FILE   records it
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    wasi: { type: "boolean" },
    twice: { type: "boolean" },
    "cpu-profile": { type: "boolean" },
    record: { type: "string" },
  },
});
const bytes = readFileSync(positionals[0]);
const module = await WebAssembly.compile(bytes);

/** @returns {Promise<{ run(): number | Promise<number>, memory?: { size: number } }>} */
async function instantiate() {
  if (values.wasi) {
    const wasi = new (await import("node:wasi")).WASI({ version: "preview1" });
    const instance = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: wasi.wasiImport });
    return { run: () => wasi.start(instance) };
  }
  const app = await (await import("cowrt")).load(values.twice ? module : bytes, { record: values.record });
  const log = values["cpu-profile"] ? app.observe({ cpu: true }) : undefined;
  return { run: () => app.run().finally(() => log?.end()), memory: app.memory };
}

for (const title of values.twice ? ["first", "second"] : ["first"]) {
  const { run, memory } = await instantiate();
  const before = process.cpuUsage();
  process.exitCode ||= await run();
  const { user, system } = process.cpuUsage(before);
  console.error(`${title} run ${user + system}`);
  if (memory) console.error(`cowrt: memory ${memory.size} bytes`);
}
