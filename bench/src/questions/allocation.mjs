// The collector's throughput and fragmentation.
import { compare } from "../comparisons.mjs";
import { MALLOCS } from "../workloads.mjs";

const TIMES_MALLOC = { trees: 0.4, splay: 0.9, request: 1.1, hashmap: 1.1, strings: 1.1, arrays: 1.1, tables: 2 };

/** @type {import("../comparisons.mjs").Comparison[]} */
export const COMPARISONS = [
  ...Object.entries(TIMES_MALLOC).flatMap(([line, times]) => [
    { line, peer: "malloc", times },
    { line, peer: "malloc", figure: /** @type {const} */ ("memory"), times: 2, plus: 8e6 },
  ]),
  { line: "request", peer: "js", times: 1 },
  { line: "interp", peer: "js", times: 1.5 },
  ...MALLOCS.map((line) => ({ line, peer: "malloc", times: 1.2 })),
  { line: "trees", peer: "go", engine: "wasmtime" },
  { line: "trees", peer: "go", figure: "memory", engine: "wasmtime" },
  { line: "trees", of: "layouts", peer: "js", times: 1 },
  { line: "trees", of: "layouts", figure: "memory", most: 32e6, isExtra: true },
  { line: "trees", of: "rust", peer: "cowrt", times: 1.2 },
  { line: "trees", of: "nim", peer: "nim-orc", times: 1 },
  { line: "trees", of: "llgo", peer: "go", times: 1 / 3, isExtra: true },
  { line: "trees-old", peerLine: "trees", times: 1.3 },
  { line: "sizes", figure: "memory", most: 135e6 },
  { line: "phases", peer: "malloc", figure: "memory", times: 2 },
  { line: "interior-last", peerLine: "interior-first", times: 1.5, isExtra: true },
];

export const answer = compare(COMPARISONS);
