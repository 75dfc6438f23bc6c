// The safe Rust API, against `Rc`.
import { compare } from "../comparisons.mjs";
import { LISP } from "../workloads.mjs";

/** @type {import("../comparisons.mjs").Comparison[]} */
export const COMPARISONS = [
  ...LISP.map((line) => ({ line, of: "rust", peer: "rc", times: 1.2 })),
  ...LISP.map((line) => ({ line, of: "slices", peer: "rc", times: 0.9 })),
  ...["owners", "owners-large", "crowd"].map((line) => ({ line, of: "rust", peer: "rc", times: 1.5 })),
  { line: "owners-large", of: "rust", peerLine: "owners", each: "node", times: 1.5, isExtra: true },
  { line: "crowd", of: "rust", peer: "rc", figure: "stall_us", most: 2000 },
  ...[...LISP, "owners-large", "crowd"].map((line) => {
    return { line, of: "rust", peer: "rc", figure: /** @type {const} */ ("memory"), times: 2, plus: 8e6 };
  }),
];

export const answer = compare(COMPARISONS);
