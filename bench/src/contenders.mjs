// The versions of the workloads, cowrt's and its peers', and how each is built.
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { cowrt } from "./build.mjs";
import { execute, findProgram } from "./command.mjs";
import { cores } from "./measure.mjs";
import { NIM_CONTENDERS } from "./nim.mjs";
import { LLGO_IR, OUTPUT, ROOT, SOURCES } from "./paths.mjs";
import { objectsOf, PROGRAMS, vmInputs, xzInputs } from "./programs.mjs";
import { LISP, MALLOCS, NAMED, SCHEDULER, WORKLOADS } from "./workloads.mjs";

/**
 * @typedef {object} Contender
 * @property {string} title
 * @property {import("./engines.mjs").Format} [format] by default, wasm
 * @property {string[]} workloads those that it has
 * @property {Record<string, string[]>} [only] the only engines that run it, and their options
 * @property {string} [missing] why it cannot be built on this machine
 * @property {(workload: string, file: string) => Promise<unknown>} build
 */

const GO_WORKLOADS = ["loop", "calls", "trees", "churn", "pingpong", "sieve", "spawn", "fairness"];

/** @type {Record<string, string[]>} the inputs of the small programs that use nothing of cowrt */
const PLAIN_C = {
  loop: ["cowrt/loop.c"],
  calls: ["cowrt/calls.c"],
  kernels: ["-msimd128", "pass/kernels.c"],
  jumps: ["pass/jumps.c"],
};

/** The sources of these serve for cowrt and for `malloc`. */
const HEAP = ["splay", "request", "hashmap", "strings", "arrays", "tables", "interp"];

/**
 * @param {string} workload
 * @param {string} directory where its source is, unless one serves for all allocators
 */
function inputsOf(workload, directory) {
  if (MALLOCS.includes(workload)) return [`-DWORKLOAD=${workload}`, "heap/mallocs.c"];
  const name = workload.replace(/-large$/, "");
  const source = `${HEAP.includes(name) ? "heap" : directory}/${name}.c`;
  return name === workload ? [source] : ["-DLARGE", source];
}

const sdk = process.env.WASI_SDK_PATH;
const clang = sdk ? join(sdk, "bin/clang") : (findProgram("clang-19") ?? "clang");
const asc = findProgram("asc", [join(ROOT, "bench/node_modules/.bin")]);

/** @param {string} program */
const needs = (program) => (findProgram(program) ? undefined : `${program} is not on the PATH`);

/** @type {(file: string, ...args: string[]) => Promise<string>} */
const cc = (file, ...args) => cowrt("cc", file, "-O3", ...args);

/** @type {(program: string, file: string, ...options: string[]) => Promise<string>} */
const link = async (program, file, ...options) =>
  cowrt("link", file, ...options, ...(await objectsOf(program)));

/** @type {(input: string, output: string) => Promise<import("./command.mjs").Run>} */
export const asyncify = (input, output) => execute(["wasm-opt", "--asyncify", "-O2", input, "-o", output]);

/**
 * Builds C without cowrt. `cowrt cc -c` compiles it, so its code is what the pass would be given.
 * The link has no -O, with which clang would run any wasm-opt on the PATH.
 * @param {string} file
 * @param {string[][]} units the compiler's arguments for each object
 */
async function buildPlainC(file, ...units) {
  const objects = await Promise.all(units.map((args, index) => cc(`${file}.${index}.o`, "-c", ...args)));
  const target = sdk ? [] : ["--target=wasm32-wasi", "--sysroot=/usr"];
  await execute([clang, ...target, ...objects, "-o", file]);
}

/**
 * @param {string} name of a program in the Rust crate
 * @returns {Promise<string>} its module
 */
async function buildRust(name) {
  const directory = join(OUTPUT, "rust");
  const build = ["cargo", "build", "--release", "--target=wasm32-wasip1", "--bin", name];
  await execute([...build, "--target-dir", directory], { cwd: join(SOURCES, "rust") });
  return join(directory, `wasm32-wasip1/release/${name}.wasm`);
}

/** @param {string} workload */
const rustProgram = (workload) => (LISP.includes(workload) ? "lisp" : workload.replace("crowd", "owners"));

/** @type {(env: Record<string, string>) => Contender["build"]} */
const goBuilder = (env) => (workload, file) => {
  const program = SCHEDULER.includes(workload) ? [`-ldflags=-X main.name=${workload}`, "./scheduler"] : [`./${workload}`];
  return execute(["go", "build", "-buildvcs=false", "-o", file, ...program], { cwd: join(SOURCES, "go"), env });
};

/** @type {Record<string, Contender>} */
export const CONTENDERS = {
  cowrt: {
    title: "C on cowrt",
    workloads: WORKLOADS.filter((workload) => !["owners", "deep", ...NAMED].includes(workload)),
    async build(workload, file) {
      if (PROGRAMS.includes(workload)) return link(workload, file, "--polls=all");
      if (workload in PLAIN_C) return cc(file, "--polls=all", ...PLAIN_C[workload]);
      if (workload === "vm") return cowrt("link", file, ...(await vmInputs()).cowrt);
      if (workload === "xz") return cc(file, ...(await xzInputs(true)));
      if ([...SCHEDULER, "output"].includes(workload)) return cc(file, `scheduler/${workload}.c`);
      return cc(file, ...inputsOf(workload, workload === "threads" ? "c" : "cowrt"));
    },
  },
  layouts: {
    title: "with layouts",
    workloads: ["trees"],
    build: (workload, file) => cc(file, "-DLAYOUTS", `cowrt/${workload}.c`),
  },
  barriers: {
    title: "with promised barriers",
    workloads: ["trees", "trees-old", "churn"],
    build: (workload, file) => cc(file, "-DLAYOUTS", "-DBARRIERS", "--promise=barriers", `cowrt/${workload}.c`),
  },
  rust: {
    title: "Rust on cowrt",
    workloads: ["trees", "pingpong", "owners", ...NAMED],
    build: async (workload, file) => cowrt("instrument", file, await buildRust(rustProgram(workload))),
  },
  slices: {
    title: "Rust with collected slices",
    workloads: LISP,
    build: async (_, file) => cowrt("instrument", file, await buildRust("lisp-slices")),
  },
  rc: {
    title: "Rust's `Rc`",
    workloads: ["owners", ...NAMED],
    build: async (workload, file) => copyFileSync(await buildRust(`${rustProgram(workload)}-rc`), file),
  },
  llgo: {
    title: "LLGo on cowrt",
    workloads: GO_WORKLOADS,
    missing: existsSync(LLGO_IR) ? undefined : `there is no ${LLGO_IR}`,
    build(workload, file) {
      const adapter = ["adapter.c", "results.ll"].map((name) => join(ROOT, "examples/llgo", name));
      return cc(file, "-flto", "--promise=roots", join(LLGO_IR, `${workload}.ll`), ...adapter);
    },
  },
  plain: {
    // Only Lua goes through the pass, to have its `longjmp` lowered.
    title: "plain C",
    workloads: ["loop", "calls", ...PROGRAMS, "kernels", "xz", "output"],
    async build(workload, file) {
      if (workload === "xz") return cc(file, ...(await xzInputs(false)));
      if (workload === "output") return buildPlainC(file, ["-DPLAIN", "scheduler/output.c"]);
      return workload in PLAIN_C ? buildPlainC(file, PLAIN_C[workload]) : link(workload, file);
    },
  },
  pthreads: {
    title: "native pthreads on one core",
    format: "native",
    workloads: ["threads"],
    missing: needs("cc"),
    async build(workload, file) {
      await execute(["cc", "-O3", "-pthread", join(SOURCES, `c/${workload}.c`), "-o", `${file}.bin`]);
      writeFileSync(file, `#!/bin/sh\nexec taskset -c ${cores()[0]} "$0.bin"\n`, { mode: 0o755 });
    },
  },
  exceptions: {
    title: "wasm exceptions",
    workloads: ["jumps"],
    // Wasmtime does not take the legacy encoding, so `cowrt run` would lower it.
    only: { node: [] },
    build(_, file) {
      const flags = ["-mexception-handling", "-mllvm", "-wasm-enable-sjlj"];
      return buildPlainC(file, [...flags, "pass/jumps.c"], [...flags, "pass/sjlj.c"]);
    },
  },
  nogc: {
    title: "polls but no collector",
    workloads: ["vm"],
    build: async (_, file) => cowrt("link", file, ...(await vmInputs()).nogc),
  },
  asyncify: {
    title: "Asyncify",
    workloads: PROGRAMS,
    missing: needs("wasm-opt"),
    build: async (workload, file) => asyncify(await link(workload, file), file),
  },
  epochs: {
    title: "epoch interruption",
    workloads: PROGRAMS,
    only: { wasmtime: ["--timeout", "1h"] },
    build: link,
  },
  malloc: {
    title: "`malloc` and `free`",
    workloads: ["trees", "churn", "phases", ...HEAP.filter((name) => name !== "interp"), ...MALLOCS],
    build: (workload, file) => buildPlainC(file, ["-DMALLOC", ...inputsOf(workload, "c")]),
  },
  go: {
    title: "Go's wasm port",
    // It has no preemption, so its fairness never ends.
    workloads: GO_WORKLOADS.filter((workload) => workload !== "fairness"),
    missing: needs("go"),
    build: goBuilder({ GOOS: "wasip1", GOARCH: "wasm" }),
  },
  assemblyscript: {
    title: "AssemblyScript",
    workloads: ["trees", "churn"],
    missing: asc ? undefined : "run `npm ci --prefix bench` to install it",
    build(workload, file) {
      const source = join(SOURCES, `assemblyscript/${workload}.ts`);
      return execute([asc ?? "asc", source, "-O3", "--noAssert", "--use", "abort=", "-o", file]);
    },
  },
  js: {
    title: "JavaScript on V8",
    format: "js",
    workloads: ["trees", "request", "interp"],
    build: async (workload, file) => copyFileSync(join(SOURCES, `js/${workload}.mjs`), file),
  },
  ...NIM_CONTENDERS,
  "go-native": {
    title: "native Go",
    format: "native",
    workloads: [...GO_WORKLOADS, ...SCHEDULER],
    missing: needs("go"),
    build: goBuilder({}),
  },
};

const EXTENSIONS = { wasm: ".wasm", js: ".mjs", native: "" };

/** @type {Record<string, Promise<string>>} */
const built = {};

/**
 * Builds one version of a workload, once in a run.
 * @param {string} workload
 * @param {string} contender
 * @returns {Promise<string>} its file
 */
export function buildWorkload(workload, contender) {
  const { format = "wasm", build } = CONTENDERS[contender];
  const file = join(OUTPUT, `${workload}.${contender}${EXTENSIONS[format]}`);
  if (!(file in built)) console.error(`building ${workload}, ${contender}`);
  return (built[file] ??= build(workload, file).then(() => file));
}
