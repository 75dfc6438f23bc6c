// The same Nim program under three memory managers.
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";

import { COWRT, cowrt } from "./build.mjs";
import { execute, findProgram } from "./command.mjs";
import { OUTPUT, ROOT, SOURCES } from "./paths.mjs";

const SOURCE = join(SOURCES, "nim/trees.nim");
const NIM = ["nim", "c", "--hints:off", "-d:release"];
const common = { workloads: ["trees"], missing: findProgram("nim") ? undefined : "nim is not on the PATH" };

/** @type {Record<string, import("./contenders.mjs").Contender>} */
export const NIM_CONTENDERS = {
  nim: {
    ...common,
    title: "Nim on cowrt",
    build(_, file) {
      // The example's script looks for `cowrt` on the PATH, and the command may have another name.
      const directory = join(OUTPUT, "bin");
      rmSync(directory, { recursive: true, force: true });
      mkdirSync(directory);
      symlinkSync(COWRT, join(directory, "cowrt"));
      const env = { PATH: directory + delimiter + process.env.PATH };
      return execute([join(ROOT, "examples/nim/build"), SOURCE, file], { env });
    },
  },
  "nim-orc": {
    ...common,
    title: "Nim's ORC",
    // With Nim's own allocator, which is twice as fast here as wasi-libc's, and otherwise as above.
    async build(_, file) {
      const cache = `${file}.cache`;
      rmSync(cache, { recursive: true, force: true });
      const target = ["--cpu:wasm32", "--os:linux", "-d:noSignalHandler", "--compileOnly"];
      const memory = ["--mm:orc", "-d:nimAllocPagesViaMalloc"];
      await execute([...NIM, ...target, ...memory, `--nimcache:${cache}`, SOURCE]);
      const { output } = await execute(["nim", "dump", "--hints:off", "--dump.format:json", SOURCE]);
      const flags = ["-O2", "-flto", "-w", "-fno-strict-aliasing", "-I", JSON.parse(output).libpath];
      const noLocks = ["-Dflockfile(f)=", "-Dfunlockfile(f)="];
      const files = readdirSync(cache).filter((name) => name.endsWith(".c"));
      await cowrt("cc", file, ...flags, ...noLocks, ...files.map((name) => join(cache, name)));
    },
  },
  "nim-boehm": {
    ...common,
    // It needs libgc, and its pointers take 8 bytes.
    title: "native Nim on Boehm's collector",
    format: "native",
    build(_, file) {
      const options = ["--mm:boehm", "--passC:-flto", "--passL:-flto", `--nimcache:${file}.cache`];
      return execute([...NIM, ...options, `--out:${file}`, SOURCE]);
    },
  },
};
