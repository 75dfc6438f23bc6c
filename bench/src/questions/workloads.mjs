// Every figure of every version of the workloads, and then the other questions' rows from that run.
import { FIGURES, rowOf } from "../comparisons.mjs";
import { CONTENDERS } from "../contenders.mjs";
import { ENGINES } from "../engines.mjs";
import { ratio } from "../format.mjs";
import { measureJobs } from "../jobs.mjs";
import { CHECKS, WORKLOADS } from "../workloads.mjs";
import * as allocation from "./allocation.mjs";
import * as goroutines from "./goroutines.mjs";
import * as pass from "./pass.mjs";
import * as pauses from "./pauses.mjs";
import * as rust from "./rust.mjs";

/** @param {string} workload */
const jobsOf = (workload) =>
  Object.keys(ENGINES).flatMap((engine) =>
    Object.keys(CONTENDERS).map((contender) => ({ workload, contender, engine })),
  );

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  const read = await measureJobs(WORKLOADS.flatMap(jobsOf), options);
  /** @type {(job: import("../jobs.mjs").Job, line: string) => import("../format.mjs").Row[]} */
  function list(job, line) {
    const [us, ours] = [job, { ...job, contender: "cowrt" }].map((each) => read(each, line, "us"));
    if (Number.isNaN(us)) return [];
    const figures = Object.entries(FIGURES).map(([figure, { title, show }]) => {
      const value = figure === "overhead" ? NaN : read(job, line, figure);
      return [title[0].toUpperCase() + title.slice(1), Number.isNaN(value) ? "" : show(value)];
    });
    const names = { Workload: line, Engine: ENGINES[job.engine].title, Contender: `\`${job.contender}\`` };
    return [{ ...names, "Time over `cowrt`'s": ours ? ratio(us / ours) : "", ...Object.fromEntries(figures) }];
  }
  const listing = WORKLOADS.flatMap((workload) =>
    Object.keys(CHECKS[workload]).flatMap((line) => jobsOf(workload).flatMap((job) => list(job, line))),
  );
  const comparisons = [allocation, pauses, goroutines, pass, rust].flatMap(({ COMPARISONS }) => COMPARISONS);
  return [listing, comparisons.flatMap((comparison) => rowOf(comparison, read))];
}
