// Records, replays and observes in a page or a worker. Bytes leave in Base64.
import { load, replay } from "./cowrt.js";

/** Gives what `use(sink)` has written to the sink. */
async function written(use) {
  const chunks = [];
  await use((chunk) => void chunks.push(chunk));
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

const printed = async (use) => new TextDecoder().decode(await written(use));

const jobs = {
  async record(module, settings) {
    let output;
    const recording = await written(async (record) => {
      output = await printed(async (stdout) => (await load(module, { record, stdout })).run());
    });
    const replays = [];
    for (const each of settings)
      replays.push(await printed((stdout) => replay(recording, module, { stdout, settings: each })));
    return { recording: toBase64(recording), output, replays };
  },

  replay: (recording, module) => printed((stdout) => replay(recording, module, { stdout })),

  /** A replay checks each result, so one that ends has given the recorded ones. */
  async host(module) {
    const shout = async function (text, length) {
      return this.memory.string(text, length).toUpperCase();
    };
    const recording = await written(async (record) => {
      const app = await load(module, { record, imports: { host: { shout } } });
      for (let round = 0; round < 5; round++) {
        const counter = app.callSync("counter_new", [], { returns: "handle" });
        await app.call("relay", ["grün"], { returns: "string" });
        for (let count = 0; count < 3; count++) await app.exports.counter_next(counter);
        counter.dispose();
      }
      app.close();
    });
    return [await replay(recording, module), await replay(recording, module, { settings: "gcstress=1" })];
  },

  async observe(module, options) {
    const app = await load(module, { stdout() {} });
    const log = app.observe(options);
    await app.run();
    log.heapSnapshot();
    return toBase64(log.end());
  },

  toFile: (module) => load(module, { record: "run.rec" }).catch((error) => error.message),
};

export const run = ([job, ...args]) => jobs[job](...args);

if (!globalThis.document)
  globalThis.onmessage = async ({ data }) => postMessage(await run(data).catch((error) => error.stack));
