// The collector on a large heap.
import { compare } from "../comparisons.mjs";

/** @type {import("../comparisons.mjs").Comparison[]} */
export const COMPARISONS = [
  { line: "splay", figure: "stall_us", most: 2000 },
  { line: "request", peer: "js", figure: "stall_us", most: 2000 },
  { line: "churn", peer: "go", figure: "stall_us", most: 2000 },
  { line: "splay-large", figure: "stall_us", most: 4000 },
  { line: "request-large", figure: "stall_us", most: 4000 },
  { line: "churn-large", figure: "stall_us", most: 4000 },
  { line: "churn", peer: "malloc", times: 1.25 },
  { line: "churn", peer: "malloc", figure: "memory", most: 240e6 },
  { line: "churn", of: "barriers", peer: "go", figure: "stall_us", most: 2000, isExtra: true },
  { line: "churn", of: "barriers", peer: "malloc", times: 1.4, isExtra: true },
  { line: "churn", of: "barriers", peer: "malloc", figure: "memory", most: 260e6, isExtra: true },
  { line: "churn", of: "llgo", peer: "go", times: 2, isExtra: true },
  { line: "churn", of: "llgo", peer: "go", figure: "memory", most: 700e6, isExtra: true },
];

export const answer = compare(COMPARISONS);
