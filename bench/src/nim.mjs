// The same Nim program under three memory managers.
import { readdirSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";

import { execute, findProgram } from "./command.mjs";
import { COWRT, ROOT, SOURCES } from "./paths.mjs";

/** @param {string} workload */
const source = (workload) => join(SOURCES, `nim/${workload}.nim`);

const NIM = ["nim", "c", "--hints:off", "-d:release"];
const common = {
  workloads: ["trees"],
  missing: findProgram("nim") ? undefined : "nim is not on the PATH",
};

/** @type {Record<string, import("./contenders.mjs").Contender>} */
export const NIM_CONTENDERS = {
  nim: {
    ...common,
    title: "Nim on cowrt",
    format: "wasm",
    build(workload, file) {
      const env = { PATH: dirname(COWRT) + delimiter + process.env.PATH };
      execute([join(ROOT, "examples/nim/build"), source(workload), file], { env });
    },
  },
  "nim-orc": {
    ...common,
    title: "Nim, ORC",
    format: "wasm",
    // With Nim's own allocator, which is twice as fast here as wasi-libc's, and otherwise as above.
    build(workload, file) {
      const cache = `${file}.cache`;
      rmSync(cache, { recursive: true, force: true });
      const target = ["--cpu:wasm32", "--os:linux", "-d:noSignalHandler", "--compileOnly"];
      const memory = ["--mm:orc", "-d:nimAllocPagesViaMalloc"];
      execute([...NIM, ...target, ...memory, `--nimcache:${cache}`, source(workload)]);
      const dump = execute(["nim", "dump", "--hints:off", "--dump.format:json", source(workload)]);
      const flags = ["-O2", "-flto", "-w", "-fno-strict-aliasing", "-I", JSON.parse(dump).libpath];
      const noLocks = ["-Dflockfile(f)=", "-Dfunlockfile(f)="];
      const files = readdirSync(cache).filter((name) => name.endsWith(".c"));
      execute([COWRT, "cc", ...flags, ...noLocks, ...files, "-o", file], { cwd: cache });
    },
  },
  "nim-boehm": {
    ...common,
    title: "Nim, Boehm's collector",
    format: "native",
    build(workload, file) {
      const options = ["--mm:boehm", "--passC:-flto", "--passL:-flto", `--nimcache:${file}.cache`];
      execute([...NIM, ...options, `--out:${file}`, source(workload)]);
    },
  },
};
