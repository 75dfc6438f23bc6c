// The npm package: how long it blocks the event loop, how much it slows a command, and the cost of a call or a file.
import { join } from "node:path";
import { load } from "cowrt";

import { serve } from "../../../examples/page/server.mjs";
import { launchChromium } from "../../../host/js/test/support/browser.js";
import { measureBlocks } from "../../hosts/blocks.mjs";
import { COWRT, cowrt } from "../build.mjs";
import { execute } from "../command.mjs";
import { buildWorkload } from "../contenders.mjs";
import { OWN_HOSTS } from "../engines.mjs";
import { attempt, bestOf, ratioOfPairs, sideBySide } from "../measure.mjs";
import { workloadsAmong } from "../options.mjs";
import { HOSTS, OUTPUT } from "../paths.mjs";
import { row } from "../report.mjs";
import { median } from "../statistics.mjs";

/** @typedef {import("../options.mjs").Options} Options */
/** @typedef {import("../format.mjs").Row} Row */

/** @param {string} name */
const buildReactor = (name) => cowrt("cc", `${name}.wasm`, "-O3", "-mexec-model=reactor", `embedding/${name}.c`);

/** @type {(guest: string) => Promise<number[]>} */
async function blocksInPage(guest) {
  const files = { "index.html": join(HOSTS, "blank.html"), "blocks.js": join(HOSTS, "blocks.mjs") };
  const browser = await launchChromium();
  const server = await serve({ ...files, "guest.wasm": guest });
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    return await page.evaluate(`Promise.all([import("./blocks.js"), import("./cowrt.js")])
      .then(async ([{ measureBlocks }, { load }]) => measureBlocks(await load("guest.wasm")))`);
  } finally {
    server.close();
    await browser.close();
  }
}

/** @type {(guest: string, options: Options) => Promise<Row[]>} */
async function blocks(guest, options) {
  /** @param {number[]} gaps */
  const summary = (gaps) => ({ longest: Math.max(...gaps), median: median(gaps) });
  const trials = {
    Node: async () => summary(await measureBlocks(await load(guest))),
    Chromium: async () => summary(await blocksInPage(guest)),
  };
  const read = await bestOf(trials, options);
  return ["longest", "median"].flatMap((figure) =>
    row(
      { title: `${figure} block of the event loop`, most: figure === "longest" ? 8000 : undefined },
      { Node: { own: read("Node", figure) }, Chromium: { own: read("Chromium", figure) } },
    ),
  );
}

/** @type {(workload: string, options: Options) => Promise<Row[]>} */
async function work(workload, options) {
  const command = [...OWN_HOSTS.node, "--twice", await buildWorkload(workload, "cowrt")];
  const pairs = await sideBySide(workload, () => [command, [...command, "--wasi"]], options);
  return ["first", "second"].flatMap((run) =>
    row(
      { title: `${workload}, ${run} run: time`, against: "`node:wasi`", times: run === "second" ? 1.1 : undefined },
      { Node: ratioOfPairs(pairs, ({ output }) => Number(output.match(`${run} run (\\d+)`)?.[1])) },
    ),
  );
}

/** @type {(guest: string, options: Options) => Promise<Row[]>} */
async function calls(guest, options) {
  const modules = { bare: await buildReactor("leaves"), sync: guest, async: guest };
  const rows = [];
  for (const [name, kind] of Object.entries({ add: "no polls", digits: "polls" })) {
    const trials = Object.entries(modules).map(([way, module]) => {
      const command = [process.execPath, join(HOSTS, "calls.mjs"), way, module, name];
      return [way, async () => ({ us: Number((await execute(command, options)).stdout) })];
    });
    const read = await bestOf(Object.fromEntries(trials), options);
    const heading = { title: `synchronous call, ${kind}: time`, against: "a bare call", times: 3, more: 0.1 };
    rows.push(...row(heading, { Node: { own: read("sync", "us"), peer: read("bare", "us") } }));
    rows.push(...row({ title: `awaited call, ${kind}: time` }, { Node: { own: read("async", "us") } }));
  }
  return rows;
}

/** @type {(options: Options) => Promise<Row[]>} */
async function files(options) {
  const guest = await cowrt("cc", "file.wasm", "-O3", "embedding/file.c");
  const script = [process.execPath, join(HOSTS, "files.mjs")];
  const places = { "a real file": [...script, OUTPUT], "a file in memory": [...script, "-"] };
  const rows = [];
  for (const size of ["100", "64000"]) {
    const trials = Object.entries({ ...places, peer: [COWRT, "run", "--dir", `${OUTPUT}::/`] }).map(([name, host]) => [
      name,
      async () => ({ us: Number((await execute([...host, guest, "/written", size], options)).stdout) }),
    ]);
    const read = await bestOf(Object.fromEntries(trials), options);
    for (const place of Object.keys(places)) {
      const heading = { title: `64 MB to ${place}, ${size} bytes at a time: time`, against: "`cowrt run`", times: 2 };
      rows.push(...row(heading, { Node: { own: read(place, "us"), peer: read("peer", "us") } }));
    }
  }
  return rows;
}

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const guest = await buildReactor("javascript");
  const rows = [...(await blocks(guest, options)), ...(await calls(guest, options)), ...(await files(options))];
  for (const workload of workloadsAmong(options, ["calls", "trees"], ["loop", "preempted", "sieve"])) {
    rows.push(...((await attempt(workload, () => work(workload, options))) ?? []));
  }
  return [rows];
}
