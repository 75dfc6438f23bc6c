// Builds what was asked for and can be built, and lists the runs of one round.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { execute } from "./command.mjs";
import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { OUTPUT } from "./paths.mjs";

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
 * A module's size without names and debug information, which toolchains keep or drop as they like.
 * @param {string} file
 */
export function strippedSize(file) {
  const bytes = readFileSync(file);
  let size = bytes.length;
  for (let start = 8; start < bytes.length; ) {
    // A section is its id, its length in LEB128, and its contents.
    let end = start + 1;
    let length = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = bytes.readUInt8(end++);
      length += (byte & 0x7f) * 2 ** shift;
    }
    end += length;
    if (bytes[start] === 0) size -= end - start;
    start = end;
  }
  return size;
}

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
        jobs.push({ workload, contender, engine, command: [...command, file], size });
      }
    }
  }
  return workloads.flatMap((workload) =>
    engines.flatMap((engine) =>
      jobs.filter((job) => job.workload === workload && job.engine === engine),
    ),
  );
}
