// The size of a guest with the collector, goroutines and a channel, beside its target and Go's.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { load } from "cowrt";

import { execute } from "../src/command.mjs";
import { CONTENDERS } from "../src/contenders.mjs";
import { ratio, table } from "../src/format.mjs";
import { COWRT, OUTPUT, ROOT } from "../src/paths.mjs";

const TARGET_BYTES = 32_000;
const MODULE = join(OUTPUT, "size.wasm");
const J32 = "--target=wasm32-unknown-unknown";
/** Stripping takes away the module's own list of the features that it uses. */
const FEATURES = ["bulk-memory", "multivalue", "nontrapping-float-to-int", "simd"].map((it) => `--enable-${it}`);

/** @param {string[]} flags */
const compile = (...flags) =>
  execute([COWRT, "cc", "-s", ...flags, join(ROOT, "bench/size/guest.c"), "-o", MODULE]);

/** @type {Record<string, () => unknown>} */
const BUILDS = {
  "J32, `-Oz`": () => compile(J32, "-Oz"),
  "J32, `-Oz`, then `wasm-opt -Oz`": () => {
    compile(J32, "-Oz");
    execute([join(ROOT, "node_modules/.bin/wasm-opt"), "-Oz", ...FEATURES, MODULE, "-o", MODULE]);
  },
  "J32, `-O2`": () => compile(J32, "-O2"),
  "P1, `-O2`": () => compile("-O2"),
  "Go, wasip1: pingpong": () => CONTENDERS.go.build("pingpong", MODULE),
};

mkdirSync(OUTPUT, { recursive: true });
const rows = [];
for (const [title, build] of Object.entries(BUILDS)) {
  build();
  const bytes = readFileSync(MODULE);
  if (title.startsWith("J32") && (await (await load(bytes)).run()) !== 0) throw new Error(`${title} fails`);
  rows.push([title, `${bytes.length}`, ratio(bytes.length / TARGET_BYTES), `${gzipSync(bytes).length}`]);
}
console.log(table(["Guest", "Bytes", "Against 32 KB", "With gzip"], rows));
