// An AudioWorklet that plays what a guest renders, and reports what it saw.
import { load, tick } from "./cowrt.js";

registerProcessor("synth", class extends AudioWorkletProcessor {
  blocks = 0;

  constructor({ processorOptions: { module } }) {
    super();
    this.check(module).catch((error) => error.stack).then((seen) => this.port.postMessage(seen));
  }

  async check(module) {
    let output = "";
    const options = { imports: { host: { never: () => new Promise(() => {}) } }, stdout: (chunk) => (output += chunk) };
    const other = await load(module, options);
    const app = (this.app = await load(module, options));
    app.sync.play();
    const title = await app.call("announce", ["größe 🎵"], { returns: "string" });
    const before = this.blocks;
    const stopped = await app.call("spin", [], { timeout: 50 }).catch((error) => error.name);
    const waiting = other.exports.wait().catch((error) => error.name);
    await other.exports.announce("");
    other.close();
    const fetched = await load("synth.wasm").catch((error) => error.message);
    return { title, output, stopped, isLive: this.blocks > before + 1, closed: await waiting, fetched };
  }

  process(_inputs, [[channel]]) {
    if (this.app === undefined) return true;
    this.blocks++;
    channel.set(new Float32Array(this.app.memory.bytes(this.app.sync.render(), 4 * channel.length).buffer));
    tick();
    return true;
  }
});
