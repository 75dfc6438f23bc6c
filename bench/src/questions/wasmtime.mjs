// The Wasmtime library: the cost of a call, and of an idle instance.
import { join } from "node:path";

import { buildWithCargo, cowrt } from "../build.mjs";
import { execute } from "../command.mjs";
import { bytes } from "../format.mjs";
import { RELEASE } from "../paths.mjs";
import { row } from "../report.mjs";
import { median } from "../statistics.mjs";

const EXPORTS = { add: "no polls", add_with_poll: "a poll", add_with_frame: "a poll and a frame" };

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  await buildWithCargo("--example", "bench");
  const args = ["-O2", "-mexec-model=reactor", "embedding/wasmtime.c"];
  const guest = await cowrt("cc", "wasmtime.wasm", ...args);
  const bare = await cowrt("cc", "wasmtime-bare.wasm", "-DBARE", ...args);
  const { stdout } = await execute([join(RELEASE, "examples/bench"), guest, bare], options);
  const lines = [...stdout.matchAll(/^(.*): (.*)$/gm)];
  const medians = Object.fromEntries(lines.map(([, name, samples]) => [name, median(JSON.parse(samples))]));

  const calls = Object.entries(EXPORTS).flatMap(([name, kind]) =>
    ["try_call", "call"].flatMap((method) =>
      row(
        { title: `\`${method}\`, ${kind}: time`, against: "`TypedFunc`", times: 3, more: 0.1 },
        { Wasmtime: { own: medians[`${method} ${name}`] / 1e3, peer: medians.bare / 1e3 } },
      ),
    ),
  );
  const memory = { title: "idle instances: resident memory for each", most: 256e3, show: bytes };
  const threads = { title: "idle instances: threads in all", show: String };
  const idle = [
    row(memory, { Wasmtime: { own: medians.resident } }),
    row(threads, { Wasmtime: { own: medians.threads } }),
  ];
  return [[...calls, ...idle.flat()]];
}
