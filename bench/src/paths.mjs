// Where the benchmarks' inputs and outputs are.
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const SOURCES = join(ROOT, "bench/workloads");
export const HOSTS = join(ROOT, "bench/hosts");

/** LLGo's output for the Go workloads. It is not part of the repository, and may be absent. */
export const LLGO_IR = join(ROOT, "../shared/workloads/llgo");

const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const RELEASE = join(TARGET, "release");
export const OUTPUT = join(TARGET, "bench");
