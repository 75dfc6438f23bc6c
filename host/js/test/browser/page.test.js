// The package and the example page in Chromium.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { pageFiles, serve } from "../../../../examples/page/server.mjs";
import { launchChromium } from "../support/browser.js";
import { build } from "../support/guests.js";

const EXPECTED = {
  ticker: 7,
  trap: ["TrapError", true],
  yields: 1000,
  timers: 0,
  stopped: "TimeoutError",
  imports: [4950, 15, 7],
  output: "日本\necho\ninput\ninput\n",
};

let browser, server;

before(async () => {
  const pages = ["blank.html", "checks.js", "worker.js", "processor.js"].map((name) => [
    name,
    new URL(`../pages/${name}`, import.meta.url),
  ]);
  const guests = ["calls", "imports", "system", "synth"].map((name) => [`${name}.wasm`, build(name)]);
  for (const bits of [32, 64])
    guests.push([`j${bits}.wasm`, build("bare", `--target=wasm${bits}-unknown-unknown`)]);
  server = await serve({
    ...pageFiles(build("examples/page/render")),
    ...Object.fromEntries([...pages, ...guests]),
  });
  browser = await launchChromium();
});

after(async () => {
  server?.close();
  await browser?.close();
});

async function visit(t, path) {
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(120_000);
  const printed = [];
  page.on("console", (message) => printed.push(message.text()));
  page.on("pageerror", (error) => printed.push(error.stack));
  await page.goto(server.url + path);
  return { page, printed };
}

test("guests run in a page, and print to its console", async (t) => {
  const { page, printed } = await visit(t, "blank.html");
  assert.deepEqual(
    await page.evaluate(async () => (await import("./checks.js")).check()),
    EXPECTED,
  );
  assert.deepEqual(printed, ["hello"]);
});

test("guests run in a worker", async (t) => {
  const { page } = await visit(t, "blank.html");
  const inWorker = () =>
    new Promise((resolve, reject) => {
      Object.assign(new Worker("worker.js", { type: "module" }), {
        onmessage: ({ data }) => resolve(data),
        onerror: reject,
      });
    });
  assert.deepEqual(await page.evaluate(inWorker), EXPECTED);
});

test("a guest renders sound in an AudioWorklet, where its goroutines, timers and strings work", { timeout: 120_000 }, async (t) => {
  const { page } = await visit(t, "blank.html");
  async function inWorklet() {
    const context = new AudioContext();
    await context.audioWorklet.addModule("processor.js");
    const module = await WebAssembly.compileStreaming(fetch("synth.wasm"));
    const [node, analyser] = [new AudioWorkletNode(context, "synth", { processorOptions: { module } }), new AnalyserNode(context)];
    node.connect(analyser).connect(context.destination);
    context.resume();
    const { data } = await new Promise((resolve, reject) => ([node.port.onmessage, node.onprocessorerror] = [resolve, reject]));
    // The score's last note.
    for (const level = new Float32Array(1); data.title && level[0] !== 0.5; await new Promise((resolve) => setTimeout(resolve))) analyser.getFloatTimeDomainData(level);
    return data;
  }
  assert.deepEqual(await page.evaluate(inWorklet), {
    title: "größe 🎵",
    output: "größe 🎵\n\n",
    stopped: "TimeoutError",
    isLive: true,
    closed: "ClosedError",
    fetched: "cannot load synth.wasm: a worklet cannot fetch: post it the module's bytes, or a WebAssembly.Module",
  });
});

test("strings, handles, promises and errors cross to J32 and J64 guests", async (t) => {
  const { page } = await visit(t, "blank.html");
  const checkBare = async (module) => (await import("./checks.js")).checkBare(module);
  const rest = ["GRÜN", [1, 2], "panic: no libc", "cowrt: panic: no libc"];
  assert.deepEqual(await page.evaluate(checkBare, "j32.wasm"), ["number", ...rest]);
  assert.deepEqual(await page.evaluate(checkBare, "j64.wasm"), ["bigint", ...rest]);
});

test("the example's animation and button stay live while it renders, and its heap is collected", async (t) => {
  const { page, printed } = await visit(t, "?samples=1000000");
  const snapshot = (id) => page.locator(id).evaluate((canvas) => canvas.toDataURL());
  await page.waitForFunction(() => Number(document.getElementById("collections").textContent) >= 2);
  for (const id of ["#picture", "#pendulums", "#heap"]) {
    const before = await snapshot(id);
    while ((await snapshot(id)) === before);
  }
  await page.getByRole("button", { name: "New scene" }).click();
  await page.getByText("Scene 2: rendering").waitFor();
  await page.locator("#goroutines", { hasText: /^9$/ }).waitFor();
  assert.ok(Number(await page.textContent("#owned")) < 40);
  assert.deepEqual(printed, []);
});

test("the example finishes its picture", async (t) => {
  const { page } = await visit(t, "?samples=2");
  await page.getByText("Scene 1: finished").waitFor();
  const [unpainted, colours] = await page.locator("#picture").evaluate((canvas) => {
    const pixels = new Uint32Array(
      canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
    );
    return [pixels.includes(0), new Set(pixels).size];
  });
  assert.ok(!unpainted && colours > 1000);
});
