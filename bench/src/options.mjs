// The command line.
import { parseArgs } from "node:util";

import { CONTENDERS } from "./contenders.mjs";
import { ENGINES } from "./engines.mjs";
import { WORKLOADS } from "./workloads.mjs";

/**
 * @typedef {object} Options
 * @property {string[]} workloads
 * @property {string[]} contenders
 * @property {string[]} engines
 * @property {number} rounds
 * @property {number} timeoutSeconds
 */

const DEFAULT_ROUNDS = "3";
const DEFAULT_TIMEOUT = "120";

export const USAGE = `usage: bench/run [options]

  --workload LIST     ${WORKLOADS.join(", ")}
  --contender LIST    ${Object.keys(CONTENDERS).join(", ")}
  --engine LIST       ${Object.keys(ENGINES).join(", ")}
  --rounds N          keep the best of N (default ${DEFAULT_ROUNDS})
  --timeout SECONDS   give up on a run after this long (default ${DEFAULT_TIMEOUT})

A list is separated by commas, and is everything by default.`;

/**
 * @param {string} option
 * @param {string[] | undefined} lists as typed, one for each use of the option
 * @param {string[]} known
 */
function choose(option, lists = [], known) {
  const names = lists.flatMap((list) => list.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`unknown ${option} "${unknown}": choose from ${known.join(", ")}`);
  return known.filter((name) => names.length === 0 || names.includes(name));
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
  const { values } = parseArgs({
    args,
    options: {
      workload: { type: "string", multiple: true },
      contender: { type: "string", multiple: true },
      engine: { type: "string", multiple: true },
      rounds: { type: "string" },
      timeout: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return undefined;
  return {
    workloads: choose("workload", values.workload, WORKLOADS),
    contenders: choose("contender", values.contender, Object.keys(CONTENDERS)),
    engines: choose("engine", values.engine, Object.keys(ENGINES)),
    rounds: positiveInteger("rounds", values.rounds ?? DEFAULT_ROUNDS),
    timeoutSeconds: positiveInteger("timeout", values.timeout ?? DEFAULT_TIMEOUT),
  };
}
