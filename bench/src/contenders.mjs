// The versions of the workloads, cowrt's and its peers', and how each is built.
import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

import { execute, findProgram } from "./command.mjs";
import { NIM_CONTENDERS } from "./nim.mjs";
import { COWRT, LLGO_IR, OUTPUT, ROOT, SOURCES } from "./paths.mjs";
import { linkProgram, PROGRAMS } from "./programs.mjs";
import { vmLink } from "./vm.mjs";
import { BASELINES, OWN_WORKLOADS, RUST_WORKLOADS, WORKLOADS } from "./workloads.mjs";

/**
 * @typedef {object} Contender
 * @property {string} title
 * @property {import("./engines.mjs").Format} format
 * @property {string[]} workloads those that it has
 * @property {Record<string, string[]>} [only] the only engines that run it, and their options
 * @property {string} [missing] why it cannot be built on this machine
 * @property {(workload: string, file: string) => void} build
 */

/** These use nothing of cowrt, and measure what polls alone cost. */
const POLL_WORKLOADS = ["loop", "calls"];

const C_WORKLOADS = WORKLOADS.filter((name) => !RUST_WORKLOADS.includes(name));

/** The workloads that are defined in Go. */
const GO_WORKLOADS = C_WORKLOADS.filter(
  (name) => ![...PROGRAMS, ...OWN_WORKLOADS, ...Object.keys(BASELINES)].includes(name),
);

const sdk = process.env.WASI_SDK_PATH;
const clang = sdk ? join(sdk, "bin/clang") : (findProgram("clang-19") ?? "clang");
const go = findProgram("go");
const wasmOpt = findProgram("wasm-opt");
const asc = findProgram("asc", [join(ROOT, "bench/node_modules/.bin")]);

/** @param {string[]} args */
function cowrtCc(...args) {
  execute([COWRT, "cc", "-O3", ...args]);
}

/**
 * Builds C without cowrt. `cowrt cc -c` compiles it, so its code is what the pass would be given.
 * The link has no -O, with which clang would run any wasm-opt on the PATH.
 * @param {string[]} sources
 * @param {string} file
 * @param {string[]} options for the compiler
 */
function buildPlainC(sources, file, ...options) {
  const objects = sources.map((source, index) => {
    cowrtCc(...options, "-c", join(SOURCES, source), "-o", `${file}.${index}.o`);
    return `${file}.${index}.o`;
  });
  const target = sdk ? [] : ["--target=wasm32-wasi", "--sysroot=/usr"];
  execute([clang, ...target, ...objects, "-o", file]);
}

/**
 * @param {string} name of a program in the Rust crate
 * @returns {string} its module
 */
function buildRust(name) {
  const directory = join(OUTPUT, "rust");
  const build = ["cargo", "build", "--release", "--target=wasm32-wasip1", "--bin", name];
  execute([...build, "--target-dir", directory], { cwd: join(SOURCES, "rust") });
  return join(directory, `wasm32-wasip1/release/${name}.wasm`);
}

/**
 * @param {string} input
 * @param {string} output
 * @returns {string[]} the command
 */
export function asyncify(input, output) {
  return [wasmOpt ?? "wasm-opt", "--asyncify", "-O2", input, "-o", output];
}

/**
 * @param {Record<string, string>} env
 * @returns {Pick<Contender, "missing" | "build">}
 */
function goBuilder(env) {
  return {
    missing: go ? undefined : "go is not on the PATH",
    build(workload, file) {
      const args = ["go", "build", "-buildvcs=false", "-o", file, `./${workload}`];
      execute(args, { cwd: join(SOURCES, "go"), env });
    },
  };
}

/** @type {Record<string, Contender>} */
export const CONTENDERS = {
  cowrt: {
    title: "C on cowrt",
    format: "wasm",
    workloads: C_WORKLOADS,
    build(workload, file) {
      if (PROGRAMS.includes(workload)) return linkProgram(workload, file, "--polls=all");
      if (workload === "vm") return execute(vmLink("cowrt", file));
      if (workload in BASELINES) {
        const simd = workload === "kernels" ? ["-msimd128"] : [];
        return cowrtCc(...simd, "--polls=all", join(SOURCES, `pass/${workload}.c`), "-o", file);
      }
      const polls = POLL_WORKLOADS.includes(workload) ? ["--polls=all"] : [];
      cowrtCc(...polls, join(SOURCES, `cowrt/${workload}.c`), "-o", file);
    },
  },
  layouts: {
    title: "C on cowrt, layouts",
    format: "wasm",
    workloads: ["trees"],
    build: (workload, file) => cowrtCc("-DLAYOUTS", join(SOURCES, `cowrt/${workload}.c`), "-o", file),
  },
  barriers: {
    title: "C on cowrt, barriers",
    format: "wasm",
    workloads: ["trees", "trees-old", "churn"],
    build(workload, file) {
      const source = join(SOURCES, `cowrt/${workload}.c`);
      cowrtCc("-DLAYOUTS", "-DBARRIERS", "--promise=barriers", source, "-o", file);
    },
  },
  rust: {
    title: "Rust on cowrt",
    format: "wasm",
    workloads: ["trees", "pingpong", ...RUST_WORKLOADS],
    build: (workload, file) => execute([COWRT, "instrument", buildRust(workload), "-o", file]),
  },
  rc: {
    title: "Rust, Rc",
    format: "wasm",
    workloads: RUST_WORKLOADS,
    build: (workload, file) => copyFileSync(buildRust(`${workload}-rc`), file),
  },
  llgo: {
    title: "LLGo on cowrt",
    format: "wasm",
    workloads: GO_WORKLOADS,
    missing: existsSync(LLGO_IR) ? undefined : `there is no ${LLGO_IR}`,
    build(workload, file) {
      const adapter = ["adapter.c", "results.ll"].map((name) => join(ROOT, "examples/llgo", name));
      cowrtCc("-flto", "--promise=roots", join(LLGO_IR, `${workload}.ll`), ...adapter, "-o", file);
    },
  },
  plain: {
    title: "C, uninstrumented",
    format: "wasm",
    workloads: [...POLL_WORKLOADS, ...PROGRAMS, "kernels"],
    build(workload, file) {
      if (PROGRAMS.includes(workload)) linkProgram(workload, file);
      else if (workload === "kernels") buildPlainC(["pass/kernels.c"], file, "-msimd128");
      else buildPlainC([`cowrt/${workload}.c`], file);
    },
  },
  exceptions: {
    title: "C, wasm exceptions",
    format: "wasm",
    workloads: ["jumps"],
    // Wasmtime does not take the legacy encoding, so `cowrt run` would lower it.
    only: { node: [] },
    build: (_, file) =>
      buildPlainC(["pass/jumps.c", "pass/sjlj.c"], file, "-mexception-handling", "-mllvm", "-wasm-enable-sjlj"),
  },
  nogc: {
    title: "C on cowrt, no collector",
    format: "wasm",
    workloads: ["vm"],
    build: (_, file) => execute(vmLink("nogc", file)),
  },
  asyncify: {
    title: "Asyncify",
    format: "wasm",
    workloads: PROGRAMS,
    missing: wasmOpt ? undefined : "wasm-opt is not on the PATH",
    build(workload, file) {
      linkProgram(workload, file);
      execute(asyncify(file, file));
    },
  },
  epochs: {
    title: "Epoch interruption",
    format: "wasm",
    workloads: PROGRAMS,
    only: { wasmtime: ["--timeout", "1h"] },
    build: linkProgram,
  },
  malloc: {
    title: "C, malloc and free",
    format: "wasm",
    workloads: ["trees", "churn", "phases"],
    build: (workload, file) => buildPlainC([`c/${workload}.c`], file),
  },
  go: {
    title: "Go, wasip1",
    format: "wasm",
    // Go's wasm port has no preemption, so its fairness never ends.
    workloads: GO_WORKLOADS.filter((workload) => workload !== "fairness"),
    ...goBuilder({ GOOS: "wasip1", GOARCH: "wasm" }),
  },
  assemblyscript: {
    title: "AssemblyScript",
    format: "wasm",
    workloads: ["trees", "churn"],
    missing: asc ? undefined : "run `npm ci --prefix bench` to install it",
    build(workload, file) {
      const source = join(SOURCES, `assemblyscript/${workload}.ts`);
      execute([asc ?? "asc", source, "-O3", "--noAssert", "--use", "abort=", "-o", file]);
    },
  },
  js: {
    title: "JavaScript",
    format: "js",
    workloads: ["trees"],
    build: (workload, file) => copyFileSync(join(SOURCES, `js/${workload}.mjs`), file),
  },
  ...NIM_CONTENDERS,
  "go-native": { title: "Go", format: "native", workloads: GO_WORKLOADS, ...goBuilder({}) },
};
