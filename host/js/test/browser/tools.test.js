// Recording, replay and observing in Chromium.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { serve } from "../../../../examples/page/server.mjs";
import { launchChromium } from "../support/browser.js";
import { cowrt, save, shares, view } from "../support/files.js";
import { ROOT, build } from "../support/guests.js";

const first = (name) => join(ROOT, "tests/recordings/v1", name);

let browser, server, page, files;

before(async () => {
  files = {
    "index.html": new URL("../pages/blank.html", import.meta.url),
    "tools.js": new URL("../pages/tools.js", import.meta.url),
    "cowrt-replay.js": new URL("../../dist/cowrt-replay.js", import.meta.url),
    "first.rec": first("racy.rec"),
    "first.wasm": first("racy.wasm"),
    "racy.wasm": build("tests/guests/replay/racy"),
    "allocates.wasm": build("tests/guests/observing/allocates"),
    "story.wasm": build("tests/guests/observing/story"),
    "j32.wasm": build("bare", "--target=wasm32-unknown-unknown"),
    "j64.wasm": build("bare", "--target=wasm64-unknown-unknown"),
  };
  [server, browser] = [await serve(files), await launchChromium()];
  page = await browser.newPage();
  await page.goto(server.url);
});

after(async () => {
  server?.close();
  await browser?.close();
});

const PLACES = {
  page: async (job) => (await import("./tools.js")).run(job),
  worker: (job) =>
    new Promise((resolve, reject) => {
      const worker = new Worker("tools.js", { type: "module" });
      Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject });
      worker.postMessage(job);
    }),
};

for (const [place, perform] of Object.entries(PLACES)) {
  const run = (...job) => page.evaluate(perform, job);

  describe(`in a ${place}`, () => {
    test("a race is recorded, and replays there and on Wasmtime", async (t) => {
      const { recording, output, replays } = await run("record", "racy.wasm", ["", "gcstress=1"]);
      assert.match(output, /finalized[^]*objects/);
      assert.deepEqual(replays, [output, output]);
      assert.equal(cowrt("replay", save(t, recording), files["racy.wasm"]).stdout, output);
    });

    test("a recording of the first version replays from its URL", async () => {
      const expected = readFileSync(first("racy.txt"), "utf8");
      assert.equal(await run("replay", "first.rec", "first.wasm"), expected);
    });

    test("calls of J32 and J64 guests replay under other settings", async () => {
      for (const module of ["j32.wasm", "j64.wasm"]) assert.deepEqual(await run("host", module), [0, 0]);
    });

    test("a path to record to is refused", async () => {
      assert.match(await run("toFile", "racy.wasm"), /give a function/);
    });

    test("profiles have whole stacks", async (t) => {
      const log = await run("observe", "allocates.wasm", { cpu: 0.1, allocations: true });
      const [cpu, allocations] = ["--cpu-profile", "--alloc-profile"].map(
        (option) => view(t, log, files["allocates.wasm"], option).stderr,
      );
      assert.ok(Math.abs(shares(allocations, "three")[0] - 60) < 3, allocations);
      assert.equal(shares(allocations, "outer")[1], 100);
      assert.ok(shares(cpu, "outer")[1] > 0, cpu);
    });

    test("a log gives a timeline and a heap", async (t) => {
      const [log, module] = [await run("observe", "story.wasm", { timeline: true }), files["story.wasm"]];
      const { traceEvents } = JSON.parse(readFileSync(view(t, log, module, "--trace").file, "utf8"));
      for (const name of ["main", "mark", "between calls", "heap"])
        assert.ok(traceEvents.some((event) => event.name === name), name);
      const { stdout } = cowrt("why", view(t, log, module, "--heap-snapshot").file);
      assert.match(stdout, /-> object of 1048576 bytes/);
    });
  });
}
