// The scheduler: switches, spawning, timers and preemption.
import { compare } from "../comparisons.mjs";

/** The most time that each may take, as a multiple of native Go's. */
const TARGETS = {
  defer: 6,
  "defer-in-frame": 2,
  recover: 1,
  mutex: 1.2,
  timers: 1,
  deepcall: 1.2,
  spawntree: 0.7,
  generator: 0.6,
  select4: 1,
  seltime: 1,
  buffered: 1,
  pool: 1,
  spawnfan: 1,
  locals: 1,
};

/** @type {import("../comparisons.mjs").Comparison[]} */
export const COMPARISONS = [
  { line: "pingpong", peer: "go-native", times: 1 },
  { line: "pingpong", peer: "go", times: 0.2, engine: "wasmtime" },
  { line: "pingpong", of: "rust", peer: "cowrt", times: 1.2 },
  { line: "pingpong-deep", peerLine: "pingpong", times: 1.2 },
  { line: "pingpong-deep", peer: "go-native", times: 1, isExtra: true },
  { line: "pingpong-deep", of: "rust", peer: "cowrt", times: 1.2, isExtra: true },
  { line: "sieve", peer: "go-native", times: 1 },
  { line: "sieve", peer: "go", times: 0.2, isExtra: true },
  { line: "spawn", peer: "go-native", times: 1 },
  { line: "spawn", peer: "go", figure: "memory", each: "goroutine", most: 320 },
  { line: "million", figure: "memory", most: 512e6, isExtra: true },
  // Linear is 1. The rest is room for caches; quadratic would be 10.
  { line: "million", peerLine: "spawn", each: "goroutine", times: 1.5 },
  { line: "fairness", peer: "go-native", figure: "mean_late_us", most: 25 },
  { line: "preempted", peerLine: "loop", peer: "plain", times: 1.25 },
  ...Object.entries(TARGETS).map(([line, times]) => ({ line, peer: "go-native", times })),
  { line: "printf", peer: "plain", times: 1.5 },
  { line: "flush", peer: "plain", times: 1.5 },
];

export const answer = compare(COMPARISONS);
