// Churn while it is recorded, against its usual run on the same host. A recording must also replay.
import { statSync } from "node:fs";
import { join } from "node:path";

import { COWRT } from "../build.mjs";
import { execute } from "../command.mjs";
import { buildWorkload, CONTENDERS } from "../contenders.mjs";
import { ENGINES, OWN_HOSTS } from "../engines.mjs";
import { bytes } from "../format.mjs";
import { ratioOfPairs, sideBySide } from "../measure.mjs";
import { allows } from "../options.mjs";
import { OUTPUT } from "../paths.mjs";
import { row } from "../report.mjs";
import { parseOutput } from "../workloads.mjs";

/** Each recording is replayed on Wasmtime under its own settings, and under others. */
const REPLAYS = ["", "barriers=0,frugal=1"];

/** @param {number} lane */
const recording = (lane) => join(OUTPUT, `churn-${lane}.rec`);

/**
 * @param {string[]} host
 * @param {string} module
 * @param {import("../options.mjs").Options} options
 * @returns {Promise<Record<string, import("../report.mjs").Measured>>}
 */
async function measure(host, module, options) {
  /** @type {(lane: number) => [string[], string[]]} */
  const commands = (lane) => [[...host, `--record=${recording(lane)}`, module], [...host, module]];
  const pairs = await sideBySide("churn", commands, options);
  const last = pairs[pairs.length - 1];
  const replays = REPLAYS.map(async (settings) => {
    const command = [COWRT, "replay", recording(last.lane), module];
    const { stdout } = await execute(command, { ...options, env: { COWRT: settings } });
    if (stdout !== last.own.stdout) throw new Error(`the replay with COWRT="${settings}" printed ${stdout}`);
  });
  await Promise.all(replays);
  return {
    time: ratioOfPairs(pairs),
    memory: { own: Math.max(...pairs.map(({ own }) => parseOutput("churn", own.output)["churn memory"])) },
    file: { own: statSync(recording(last.lane)).size },
  };
}

/** @type {Record<string, import("../report.mjs").Heading>} */
const HEADINGS = {
  time: { title: "time", against: "not recorded", times: 1.1 },
  memory: { title: "memory", most: 260e6, show: bytes },
  file: { title: "size of the file", show: bytes },
};

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const rows = [];
  for (const contender of options.all ? ["cowrt", "barriers"] : ["cowrt"]) {
    const results = [];
    for (const [engine, host] of Object.entries(OWN_HOSTS)) {
      if (!allows(options, { contender, engine })) continue;
      results.push({ engine, figures: await measure(host, await buildWorkload("churn", contender), options) });
    }
    const subject = contender === "cowrt" ? "churn" : `churn, ${CONTENDERS[contender].title}`;
    for (const [figure, heading] of Object.entries(HEADINGS)) {
      const columns = results.map(({ engine, figures }) => [ENGINES[engine].title, figures[figure]]);
      rows.push(...row({ ...heading, title: `${subject}: ${heading.title}` }, Object.fromEntries(columns)));
    }
  }
  return [rows];
}
