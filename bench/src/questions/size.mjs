// The sizes of the least guests. Each is run, so that a broken one cannot pass for a small one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { cowrt } from "../build.mjs";
import { execute } from "../command.mjs";
import { buildWorkload, CONTENDERS } from "../contenders.mjs";
import { OWN_HOSTS } from "../engines.mjs";
import { bytes } from "../format.mjs";
import { attempt } from "../measure.mjs";
import { allows } from "../options.mjs";
import { ROOT } from "../paths.mjs";
import { row } from "../report.mjs";

const TARGETS = { P1: "--target=wasm32-wasip1", J32: "--target=wasm32-unknown-unknown" };

/** @type {{ guest: string, target: keyof TARGETS, level: string, most?: number, isShrunk?: boolean }[]} */
const BUILDS = [
  { guest: "allocates", target: "P1", level: "-Oz", most: 48e3 },
  { guest: "allocates", target: "P1", level: "-O2" },
  { guest: "channel", target: "J32", level: "-Oz", most: 56e3 },
  { guest: "channel", target: "J32", level: "-Oz", isShrunk: true },
  { guest: "channel", target: "J32", level: "-O2" },
  { guest: "channel", target: "P1", level: "-O2" },
];

/** Stripping takes away the module's own list of the features that it uses. */
const FEATURES = ["bulk-memory", "multivalue", "nontrapping-float-to-int", "simd"].map((it) => `--enable-${it}`);
const SHRINK = [join(ROOT, "node_modules/.bin/wasm-opt"), "-Oz", ...FEATURES];

/** @type {(title: string, module: Buffer, most?: number, without?: Buffer) => import("../format.mjs").Row} */
const rowOf = (title, module, most, without) => ({
  ...row({ title, most, show: bytes }, { Size: { own: module.length } })[0],
  "With gzip": bytes(gzipSync(module).length),
  "With `--no-observe`": without ? bytes(without.length) : "",
});

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const rows = [];
  for (const { guest, target, level, most, isShrunk } of BUILDS.filter((each) => options.all || !each.isShrunk)) {
    /** @param {string[]} flags */
    const build = async (...flags) => {
      const file = await cowrt("cc", "size.wasm", TARGETS[target], level, "-s", ...flags, `size/${guest}.c`);
      if (isShrunk) await execute([...SHRINK, file, "-o", file]);
      await execute([...OWN_HOSTS.node, file], options);
      return readFileSync(file);
    };
    const title = `${guest}, ${target}, \`${level} -s\`${isShrunk ? ", then `wasm-opt -Oz`" : ""}`;
    console.error(`building ${title}`);
    rows.push(rowOf(title, await build(), most, await build("--no-observe")));
  }
  if (!CONTENDERS.go.missing && allows(options, { contender: "go" })) {
    const file = await attempt("pingpong, go", () => buildWorkload("pingpong", "go"));
    if (file) rows.push(rowOf(`pingpong, ${CONTENDERS.go.title}`, readFileSync(file)));
  }
  return [rows];
}
