// Builds, measures and reports. Tables go to standard output, and progress to standard error.
import process from "node:process";

import { buildJobs } from "./build.mjs";
import { measureCompiling } from "./compiling.mjs";
import { measureInstrumenting } from "./instrumenting.mjs";
import { describeJob, measure } from "./measure.mjs";
import { parseOptions, USAGE } from "./options.mjs";
import { report } from "./report.mjs";

/** @returns {number} the exit status: 1 if a run failed, which a missed target is not */
function main() {
  const options = parseOptions(process.argv.slice(2));
  if (!options) {
    console.log(USAGE);
    return 0;
  }
  const jobs = buildJobs(options);
  if (jobs.length === 0) throw new Error("no installed contender matches those options");
  const { results, failures } = measure(jobs, options);
  results.push(...measureCompiling(results, options), ...measureInstrumenting(options, failures));
  console.log(report(results, options.rounds));
  for (const [job, cause] of failures) console.log(`\nFailed: ${describeJob(job)}: ${cause}`);
  return failures.size > 0 ? 1 : 0;
}

try {
  process.exitCode = main();
} catch (error) {
  console.error(`bench: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
