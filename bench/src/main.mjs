// Answers the questions. Tables go to standard output, and progress and failures to standard error.
// The exit status is 1 if a build or a run failed, which a missed target is not.
import { availableParallelism, cpus } from "node:os";

import { prepare } from "./build.mjs";
import { table } from "./format.mjs";
import { attempt } from "./measure.mjs";
import { parseOptions, QUESTIONS, USAGE } from "./options.mjs";

/** @type {(question: string, options: import("./options.mjs").Options) => Promise<void>} */
async function ask(question, options) {
  // Only some questions need `npm ci`, so each is loaded when it is asked.
  /** @type {{ answer: import("./options.mjs").Answer }} */
  const { answer } = await import(`./questions/${question}.mjs`);
  const tables = (await answer(options)).filter((rows) => rows.length > 0);
  if (tables.length > 0) console.log(`\n## ${QUESTIONS[question]}\n\n${tables.map(table).join("\n\n")}`);
  else throw new Error("nothing was measured with those options");
}

await attempt("cannot start", async () => {
  const options = parseOptions(process.argv.slice(2));
  if (!options) return console.log(USAGE);
  await prepare();
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  console.log(`Measured with \`--rounds ${options.rounds}\` on ${machine}, with Node ${process.versions.node}.`);
  for (const question of options.questions) await attempt(question, () => ask(question, options));
});
