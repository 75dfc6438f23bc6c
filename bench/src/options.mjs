// The command line.
import { parseArgs } from "node:util";

import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { WORKLOADS } from "./workloads.mjs";

/**
 * An empty list of workloads, contenders or engines allows all of them.
 * @typedef {object} Options
 * @property {string[]} questions
 * @property {string[]} workloads
 * @property {string[]} contenders
 * @property {string[]} engines
 * @property {boolean} all
 * @property {number} rounds
 * @property {number} timeoutSeconds
 */

/** @typedef {(options: Options) => Promise<import("./format.mjs").Row[][]>} Answer gives its tables */

/** @type {Record<string, string>} Each has a module in `questions/`, which exports its `answer`. */
export const QUESTIONS = {
  allocation: "How fast is allocation, and how much memory does it take?",
  pauses: "How long are the pauses with a large heap?",
  goroutines: "What does a goroutine cost?",
  threads: "What does a thread cost?",
  rust: "How does the Rust API compare with `Rc`?",
  pass: "How much does the pass slow a program?",
  instrumenting: "How long does the pass take?",
  size: "How small is a guest?",
  wasmtime: "What does the Wasmtime library cost?",
  javascript: "What does the npm package cost?",
  emscripten: "How does `cowrt emcc` compare with Asyncify and JSPI?",
  components: "How does a service compare with async Rust?",
  observing: "What does observing cost?",
  recording: "What does recording cost?",
  workloads: "How does every version of a workload do?",
};

const DEFAULT_ROUNDS = "3";
const DEFAULT_TIMEOUT = "120";

export const USAGE = `usage: bench/run [question...] [options]

${Object.entries(QUESTIONS).map(([name, title]) => `  ${name.padEnd(20)}${title}`).join("\n")}

  --all               add the rows that docs/benchmarks.md leaves out
  --workload LIST     ${WORKLOADS.join(", ")}
  --contender LIST    ${Object.keys(CONTENDERS).join(", ")}
  --engine LIST       ${Object.keys(ENGINES).join(", ")}
  --rounds N          keep the best of N, or the median of 2N pairs (default ${DEFAULT_ROUNDS})
  --timeout SECONDS   give up on a run after this long (default ${DEFAULT_TIMEOUT})

With no question it answers all but the last, or only the last if workloads or contenders are named.
A list is separated by commas, and is everything by default.
COWRT_COMMAND names a cowrt command to use instead of building one.`;

/**
 * @param {string} option
 * @param {string[] | undefined} lists as typed, one for each use of the option
 * @param {string[]} known
 */
function choose(option, lists = [], known) {
  const names = lists.flatMap((list) => list.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`unknown ${option} "${unknown}": choose from ${known.join(", ")}`);
  return known.filter((name) => names.includes(name));
}

/**
 * @param {string} option
 * @param {string} text
 */
function positiveInteger(option, text) {
  const value = Number(text);
  if (Number.isInteger(value) && value > 0) return value;
  throw new Error(`--${option} takes a whole number above 0, not "${text}"`);
}

/**
 * @param {string[]} args
 * @returns {Options | undefined} nothing if help was asked for
 */
export function parseOptions(args) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      all: { type: "boolean" },
      workload: { type: "string", multiple: true },
      contender: { type: "string", multiple: true },
      engine: { type: "string", multiple: true },
      rounds: { type: "string" },
      timeout: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return undefined;
  const known = Object.keys(QUESTIONS);
  const named = choose("question", positionals, known);
  const usual = values.workload || values.contender ? known.slice(-1) : known.slice(0, -1);
  return {
    questions: named.length > 0 ? named : usual,
    workloads: choose("workload", values.workload, WORKLOADS),
    contenders: choose("contender", values.contender, Object.keys(CONTENDERS)),
    engines: choose("engine", values.engine, Object.keys(ENGINES)),
    all: values.all ?? false,
    rounds: positiveInteger("rounds", values.rounds ?? DEFAULT_ROUNDS),
    timeoutSeconds: positiveInteger("timeout", values.timeout ?? DEFAULT_TIMEOUT),
  };
}

/** @type {(options: Options, job: Partial<import("./jobs.mjs").Job>) => boolean} */
export function allows({ workloads, contenders, engines }, { workload, contender, engine }) {
  /** @type {(list: string[], name?: string) => boolean} */
  const has = (list, name) => !name || list.length === 0 || list.includes(name);
  return has(workloads, workload) && has(contenders, contender) && has(engines, engine);
}

/**
 * @param {Options} options
 * @param {string[]} usual
 * @param {string[]} extra those that run only if they are named, or with `--all`
 */
export function workloadsAmong(options, usual, extra) {
  const wanted = options.all || options.workloads.length > 0 ? [...usual, ...extra] : usual;
  return wanted.filter((workload) => allows(options, { workload }));
}
