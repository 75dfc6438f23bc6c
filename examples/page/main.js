// Loads the guest, lets it paint, and watches its heap, all on the page's one thread.
import { load } from "cowrt";

import { HISTORY_MILLISECONDS, plotHeap, swingPendulums } from "./plots.js";

const SAMPLES = Number(new URLSearchParams(location.search).get("samples")) || 128;
const MEGABYTE = 1e6;

/** @type {(id: string) => any} */
const element = (id) => document.getElementById(id);
/** @type {(id: string, text: string | number) => void} */
const show = (id, text) => void (element(id).textContent = text);

const picture = element("picture").getContext("2d");
let scene = 0;
let samplesDrawn = 0;

/** @type {(x: number, y: number, size: number, pixels: number, samples: number) => void} */
function draw(x, y, size, pixels, samples) {
  const tile = new ImageData(size, size);
  tile.data.set(app.memory.view(pixels, tile.data.length));
  picture.putImageData(tile, x, y);
  samplesDrawn = Math.max(samplesDrawn, samples);
}

const app = await load(new URL("render.wasm", import.meta.url), {
  imports: { page: { draw } },
}).catch((error) => {
  show("status", error.message);
  throw error;
});
app.closed.then((error) => show("status", error.message));

async function render() {
  samplesDrawn = 0;
  show("status", `Scene ${++scene}: rendering`);
  if (await app.exports.render(scene, SAMPLES)) show("status", `Scene ${scene}: finished`);
}

/** @type {import("./plots.js").Sample[]} */
const history = [];
let atLastCollection = { collections: 0, allocated: 0 };

/** @param {number} time */
function sampleHeap(time) {
  // The fields of a `cowrt_stats`.
  const [collections, allocated, live, , owned] = app.callSync("stats", [], {
    returns: (address, memory) =>
      Array.from(new BigUint64Array(memory.bytes(address, 40).buffer), Number),
  });
  if (collections !== atLastCollection.collections) atLastCollection = { collections, allocated };
  const sample = {
    time,
    used: (live + allocated - atLastCollection.allocated) / MEGABYTE,
    owned: owned / MEGABYTE,
  };
  history.push(sample);
  while (history[0].time < time - HISTORY_MILLISECONDS) history.shift();
  show("collections", collections);
  show("used", sample.used.toFixed(1));
  show("owned", sample.owned.toFixed(1));
}

/** @param {number} time */
function frame(time) {
  sampleHeap(time);
  plotHeap(element("heap"), history);
  swingPendulums(element("pendulums"), time);
  show("rate", history.filter((sample) => sample.time > time - 999).length);
  show("goroutines", app.sync.goroutines());
  element("progress").value = samplesDrawn / SAMPLES;
  requestAnimationFrame(frame);
}

Object.assign(element("again"), { disabled: false, onclick: render });
requestAnimationFrame(frame);
await render();
