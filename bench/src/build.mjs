// Builds what was asked for and can be built, and lists the runs of one round.
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { execute } from "./command.mjs";
import { CONTENDERS } from "./contenders.mjs";
import { ENGINES, optimising } from "./engines.mjs";
import { OUTPUT } from "./paths.mjs";
import { strippedSize } from "./sizes.mjs";
import { BASELINES } from "./workloads.mjs";

/**
 * One built workload on one engine.
 * @typedef {object} Job
 * @property {string} workload
 * @property {string} contender
 * @property {string} engine
 * @property {string[]} command
 * @property {number} [size] of the module, in bytes
 */

const EXTENSIONS = { wasm: ".wasm", js: ".mjs", native: "" };

/**
 * @param {import("./options.mjs").Options} options
 * @returns {Job[]} with the jobs that will be compared next to each other
 */
export function buildJobs({ workloads, contenders, engines }) {
  console.error("building cowrt");
  execute(["cargo", "build", "--release", "-p", "cowrt-cli"]);
  mkdirSync(OUTPUT, { recursive: true });

  /** @type {Job[]} */
  const jobs = [];
  for (const [contender, version] of Object.entries(CONTENDERS)) {
    const hosts = Object.entries(ENGINES).flatMap(([engine, { runs }]) => {
      const command = runs[version.format];
      const options = version.only ? version.only[engine] : [];
      if (!command || !options || !engines.includes(engine)) return [];
      return [{ engine, command: [...command, ...options] }];
    });
    const wanted = version.workloads.filter((workload) => workloads.includes(workload));
    if (!contenders.includes(contender) || hosts.length === 0 || wanted.length === 0) continue;
    if (version.missing) {
      console.error(`skipping ${contender}: ${version.missing}`);
      continue;
    }
    console.error(`building ${contender}: ${wanted.join(", ")}`);
    for (const workload of wanted) {
      const file = join(OUTPUT, `${workload}.${contender}${EXTENSIONS[version.format]}`);
      version.build(workload, file);
      const size = version.format === "wasm" ? strippedSize(file) : undefined;
      for (const { engine, command } of hosts) {
        // V8 cannot move a running call to optimised code, and these spend their time in one.
        const runner = workload in BASELINES ? optimising(engine, command) : command;
        jobs.push({ workload, contender, engine, command: [...runner, file], size });
      }
    }
  }
  return workloads.flatMap((workload) =>
    engines.flatMap((engine) =>
      jobs.filter((job) => job.workload === workload && job.engine === engine),
    ),
  );
}
