// Builds and measures versions of the workloads on the engines.
import { execute } from "./command.mjs";
import { buildWorkload, CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { attempt, bestOf } from "./measure.mjs";
import { allows } from "./options.mjs";
import { strippedSize } from "./sizes.mjs";
import { CHECKS, NAMED, parseOutput, WORKLOADS } from "./workloads.mjs";

/**
 * One version of a workload on one engine.
 * @typedef {object} Job
 * @property {string} workload
 * @property {string} contender
 * @property {string} engine
 * @property {boolean} [isCold] whether the engine must optimise every function first, with no cache
 */

/** @typedef {(job: Job, line: string, figure: string) => number} Results gives NaN if not measured */

/** V8 cannot move a running call to optimised code, and these spend their time in one. */
const OPTIMISED_FIRST = ["kernels", "jumps", "vm"];

/** No directory can be made there, so Wasmtime neither reads a cache nor writes one. */
const WITHOUT_CACHE = { HOME: "/dev/null", XDG_CACHE_HOME: "/dev/null" };

/** @param {Job} job */
const nameOf = ({ workload, contender, engine, isCold }) =>
  `${isCold ? "compiling " : ""}${workload}, ${contender}, on ${engine}`;

/**
 * @param {Job} job
 * @returns {string[] | undefined} its command without the file, if there is such a job
 */
function commandOf({ workload, contender, engine, isCold }) {
  const { format = "wasm", workloads, only } = CONTENDERS[contender];
  const { runs, optimising = [] } = ENGINES[engine];
  const [command, options] = [runs[format], only ? only[engine] : []];
  if (!command || !options || !workloads.includes(workload)) return undefined;
  const tier = isCold || OPTIMISED_FIRST.includes(workload) ? optimising : [];
  return [command[0], ...tier, ...command.slice(1), ...options];
}

/**
 * Gives the figures that a job prints, with `size` and with `overhead`: the wall time of the
 * process, less that of the guest's work.
 * @param {Job} job
 * @param {string[]} command
 * @param {import("./options.mjs").Options} options
 * @returns {Promise<import("./measure.mjs").Trial>}
 */
async function trialOf({ workload, contender, isCold }, command, { timeoutSeconds }) {
  const file = await buildWorkload(workload, contender);
  const size = file.endsWith(".wasm") ? strippedSize(file) : NaN;
  const env = isCold ? WITHOUT_CACHE : {};
  const args = NAMED.includes(workload) ? [workload] : [];
  return async () => {
    const { output, us } = await execute([...command, file, ...args], { env, timeoutSeconds });
    const [figures, lines] = [parseOutput(workload, output), Object.keys(CHECKS[workload])];
    const overhead = lines.reduce((rest, line) => rest - figures[`${line} us`], us);
    for (const line of lines) Object.assign(figures, { [`${line} size`]: size, [`${line} overhead`]: overhead });
    return figures;
  };
}

/**
 * Measures those of the jobs that exist, that the options allow and that this machine can build.
 * @param {Job[]} jobs
 * @param {import("./options.mjs").Options} options
 * @returns {Promise<Results>}
 */
export async function measureJobs(jobs, options) {
  /** @type {Record<string, import("./measure.mjs").Trial>} */
  const trials = {};
  const skipped = new Set();
  // Jobs that will be compared run next to each other.
  const ordered = [...new Map(jobs.map((job) => [nameOf(job), job])).values()].sort(
    (a, b) => WORKLOADS.indexOf(a.workload) - WORKLOADS.indexOf(b.workload) || b.engine.localeCompare(a.engine),
  );
  for (const job of ordered.filter((job) => allows(options, job))) {
    const [command, { missing }] = [commandOf(job), CONTENDERS[job.contender]];
    if (command && missing) skipped.add(`skipping ${job.contender}: ${missing}`);
    if (!command || missing) continue;
    const trial = await attempt(nameOf(job), () => trialOf(job, command, options));
    if (trial) trials[nameOf(job)] = trial;
  }
  for (const message of skipped) console.error(message);
  const read = await bestOf(trials, options);
  return (job, line, figure) => read(nameOf(job), `${line} ${figure}`);
}
