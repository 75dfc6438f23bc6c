// The code that the pass makes, against the same objects without it and other ways to suspend them.
import { compare } from "../comparisons.mjs";
import { PROGRAMS } from "../programs.mjs";
import { CHECKS } from "../workloads.mjs";

/** @typedef {import("../comparisons.mjs").Comparison} Comparison */

/** @type {(line: string) => Comparison[]} */
function ofProgram(line) {
  const isExtra = line !== "sqlite";
  return [
    { line, peer: "plain", times: 1.2 },
    { line, of: "asyncify", peer: "plain", isExtra },
    { line, of: "epochs", peer: "plain", isExtra },
    { line, peer: "plain", figure: "size", times: isExtra ? undefined : 1.45, engine: "wasmtime", isExtra },
    { line, peer: "asyncify", figure: "size", times: 1, engine: "wasmtime" },
  ];
}

/** @type {Comparison[]} */
export const COMPARISONS = [
  { line: "loop", peer: "plain", times: 1.1 },
  { line: "calls", peer: "plain", times: 1.3 },
  { line: "sqlite", peer: "plain", figure: "overhead", times: 1.6 },
  ...PROGRAMS.flatMap(ofProgram),
  { line: "kernels", peer: "plain", times: 1.15 },
  ...Object.keys(CHECKS.kernels).map((line) => ({ line, peer: "plain", times: 1.3 })),
  { line: "vm", peer: "nogc", times: 1.15 },
  { line: "setjmp", peer: "exceptions", times: 1.5, engine: "node" },
  { line: "longjmp", peer: "exceptions", engine: "node" },
];

export const answer = compare(COMPARISONS);
