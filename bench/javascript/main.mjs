// The figures of the npm package, each beside its peer and its target.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { load } from "cowrt";

import { serve } from "../../examples/page/server.mjs";
import { launchChromium } from "../../host/js/test/support/browser.js";
import { execute } from "../src/command.mjs";
import { CONTENDERS } from "../src/contenders.mjs";
import { duration, ratio, table } from "../src/format.mjs";
import { describe, estimate, onOneCore, repeat, verdict as verdictOn } from "../src/pairs.mjs";
import { COWRT, OUTPUT, ROOT } from "../src/paths.mjs";
import { measureBlocks } from "./blocks.mjs";

const USAGE = "usage: bench/javascript/run [--rounds N] [blocks] [work] [calls]";
const CPU_BOUND = ["loop", "calls", "trees", "preempted", "sieve"];
const SPIN_MILLISECONDS = 2000;
/** For each workload and round. */
const SECONDS_OF_PAIRS = 5;

const here = (/** @type {string} */ name) => join(ROOT, "bench/javascript", name);
const verdict = (/** @type {boolean} */ isMet) => (isMet ? "met" : "**missed**");
const [GUEST, BARE] = ["javascript.wasm", "javascript-bare.wasm"].map((name) => join(OUTPUT, name));

/** @typedef {(rounds: number) => Promise<string[][]>} Measurement gives rows of the table */

/**
 * The least of each figure, over rounds in which they take turns.
 * @param {number} rounds
 * @param {() => number[] | Promise<number[]>} measure
 */
async function least(rounds, measure) {
  let best = await measure();
  for (let round = 1; round < rounds; round++)
    best = (await measure()).map((each, at) => Math.min(each, best[at]));
  return best;
}

/** @type {Measurement} */
async function blocks(rounds) {
  const server = await serve({
    "index.html": here("blank.html"),
    "blocks.js": here("blocks.mjs"),
    "guest.wasm": GUEST,
  });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    const inPage = `Promise.all([import("./blocks.js"), import("./cowrt.js")])
      .then(async ([{ measureBlocks }, { load }]) => measureBlocks(await load("guest.wasm"), ${SPIN_MILLISECONDS}))`;
    /** @type {Record<string, () => ReturnType<typeof measureBlocks>>} */
    const hosts = {
      "Node's": async () => measureBlocks(await load(GUEST), SPIN_MILLISECONDS),
      "a page's": () => page.evaluate(inPage),
    };
    const rows = [];
    for (const [host, measure] of Object.entries(hosts)) {
      const [longest, typical] = await least(rounds, async () => Object.values(await measure()));
      const measured = `${duration(longest)}; the median is ${duration(typical)}`;
      rows.push([
        `longest block of ${host} event loop`,
        "at most 8 ms",
        measured,
        verdict(longest <= 8000),
      ]);
    }
    return rows;
  } finally {
    server.close();
    await browser.close();
  }
}

/** @type {Measurement} */
async function work(rounds) {
  const rows = [];
  for (const workload of CPU_BOUND) {
    const module = join(OUTPUT, `javascript-${workload}.wasm`);
    CONTENDERS.cowrt.build(workload, module);
    const commands = ["cowrt", "wasi"].map((host) => [process.execPath, here("command.mjs"), host, module]);
    /** @type {number[]} */
    const firsts = [];
    const figure = await repeat(async () => {
      const [own, peer] = (await onOneCore(commands)).map(({ output }) =>
        Array.from(output.matchAll(/^\w+ run (\d+)$/gm), (match) => Number(match[1])),
      );
      firsts.push(own[0] / peer[0]);
      return own[1] / peer[1];
    }, rounds * SECONDS_OF_PAIRS);
    rows.push([
      `${workload}: processor time against \`node:wasi\``,
      "at most 1.10x",
      `${describe(figure)}; ${ratio(estimate(firsts).median)} while the engine still compiles`,
      verdictOn(figure, 1.1),
    ]);
  }
  return rows;
}

/** @type {Measurement} */
async function calls(rounds) {
  const rows = [];
  for (const [name, title] of [
    ["add", "without polls"],
    ["digits", "with polls"],
  ]) {
    const time = (/** @type {string} */ way) =>
      Number(
        execute([process.execPath, here("calls.mjs"), way, way === "bare" ? BARE : GUEST, name]),
      );
    const [bare, sync, awaited] = await least(rounds, () => ["bare", "sync", "async"].map(time));
    const isMet = sync <= Math.max(3 * bare, bare + 100);
    const measured = `${sync.toFixed(0)} ns against ${bare.toFixed(0)} ns`;
    rows.push([
      `a synchronous call ${title}, against a bare one`,
      "at most 3x, or 100 ns more",
      measured,
      verdict(isMet),
    ]);
    rows.push([`an awaited call ${title}`, "", `${awaited.toFixed(0)} ns`, ""]);
  }
  return rows;
}

/** @type {Record<string, Measurement>} */
const MEASUREMENTS = { blocks, work, calls };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string" } },
});
const rounds = Number(values.rounds ?? 3);
if (!(rounds >= 1) || !positionals.every((name) => Object.hasOwn(MEASUREMENTS, name))) {
  console.error(USAGE);
  process.exit(2);
}

mkdirSync(OUTPUT, { recursive: true });
execute([COWRT, "cc", "-O3", "-mexec-model=reactor", here("guest.c"), "-o", GUEST]);
execute([COWRT, "cc", "-O3", "-mexec-model=reactor", here("leaves.c"), "-o", BARE]);
const rows = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(MEASUREMENTS)) {
  rows.push(...(await MEASUREMENTS[name](rounds)));
}
console.log(`Node ${process.versions.node}, the best of ${rounds}; ratios are medians of pairs.\n`);
console.log(table(["Figure", "Target", "Measured", "Verdict"], rows));
