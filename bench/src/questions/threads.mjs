// Threads that are goroutines, against the machine's own and against none.
import { compare } from "../comparisons.mjs";

export const answer = compare([
  { line: "create-join", peer: "pthreads", times: 0.1 },
  { line: "hand-over", peer: "pthreads", times: 0.1 },
  { line: "xz", peer: "plain", times: 1.2 },
]);
