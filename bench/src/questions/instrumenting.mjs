// How long it takes to instrument SQLite and the VM, and how that grows with their size. cowrt's
// time is that of the whole link: clang's driver, wasm-ld, the pass and validation.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { COWRT } from "../build.mjs";
import { execute } from "../command.mjs";
import { asyncify, buildWorkload, CONTENDERS } from "../contenders.mjs";
import { bytes } from "../format.mjs";
import { bestOf } from "../measure.mjs";
import { allows } from "../options.mjs";
import { OUTPUT } from "../paths.mjs";
import { objectsOf, vmInputs } from "../programs.mjs";
import { row } from "../report.mjs";
import { functionSize, strippedSize } from "../sizes.mjs";

const MODULE = join(OUTPUT, "timed.wasm");
const COPIES = 8;
const OPCODES = [256, 1024, 4096];

/** Linear is 1. The rest is room for noise and caches; quadratic would be 4 or more. */
const MOST_GROWTH = 1.25;

/**
 * Copies of SQLite's object that can be linked beside it: all its symbols start alike, and another
 * start of the same length leaves the file valid.
 * @param {string} object
 */
function renamedCopies(object) {
  const contents = readFileSync(object, "latin1");
  return Array.from({ length: COPIES - 1 }, (_, index) => {
    const file = join(OUTPUT, `sqlite.copy${index}.o`);
    writeFileSync(file, contents.replaceAll("sqlite3", `copy${index}_3`), "latin1");
    return file;
  });
}

/** @param {import("../options.mjs").Options} options */
async function trialsOf(options) {
  /** @type {(args: string[], sizeOf?: (file: string) => number) => import("../measure.mjs").Trial} */
  const link = (args, sizeOf = strippedSize) => async () => {
    const { us } = await execute([COWRT, "link", ...args, "-o", MODULE], options);
    return { us, size: sizeOf(MODULE) };
  };
  /** @type {Record<string, import("../measure.mjs").Trial>} */
  const trials = {};
  if (allows(options, { workload: "sqlite" })) {
    const [driver, library] = await objectsOf("sqlite");
    const args = ["--polls=all", driver, library];
    trials.sqlite = link(args);
    trials.whole = link([...args, "--no-gc-sections"]);
    trials.copies = link([...args, "--no-gc-sections", ...renamedCopies(library)]);
    if (options.all && !CONTENDERS.asyncify.missing) {
      const plain = await buildWorkload("sqlite", "plain");
      trials.asyncify = async () => ({ us: (await asyncify(plain, MODULE)).us });
    }
  }
  for (const count of allows(options, { workload: "vm" }) ? OPCODES : []) {
    console.error(`building vm with ${count} opcodes`);
    for (const [contender, args] of Object.entries(await vmInputs(count))) {
      trials[`${contender} ${count}`] = link(args, (file) => functionSize(file, "run"));
    }
  }
  return trials;
}

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const read = await bestOf(await trialsOf(options), options);
  /** @type {(heading: import("../report.mjs").Heading, values: number[]) => ReturnType<typeof row>} */
  const measured = (heading, [own, peer]) => row(heading, { Measured: { own, peer } });
  const [smaller, larger] = OPCODES.slice(-2);
  /** @type {(title: string, figure: string, show?: typeof bytes) => ReturnType<typeof row>} */
  const growth = (title, figure, show) =>
    measured(
      { title: `vm, ${larger} opcodes: ${title} for each`, against: `${smaller} opcodes`, times: MOST_GROWTH, show },
      [larger, smaller].map((count) => read(`cowrt ${count}`, figure) / count),
    );
  const rows = [
    measured({ title: "sqlite: time", most: 2e6 }, [read("sqlite", "us")]),
    measured(
      { title: "sqlite: time", against: "Asyncify", times: 0.1 },
      options.all ? [read("sqlite", "us"), read("asyncify", "us")] : [NaN],
    ),
    measured(
      { title: `${COPIES} copies of SQLite: time for each MB`, against: "one copy", times: MOST_GROWTH },
      ["copies", "whole"].map((name) => (1e6 * read(name, "us")) / read(name, "size")),
    ),
    growth("time", "us"),
    growth("size", "size", bytes),
    ...OPCODES.map((count) =>
      measured(
        { title: `vm, ${count} opcodes: size`, against: CONTENDERS.nogc.title, times: 1.5, show: bytes },
        ["cowrt", "nogc"].map((contender) => read(`${contender} ${count}`, "size")),
      ),
    ),
  ];
  return [rows.flat()];
}
