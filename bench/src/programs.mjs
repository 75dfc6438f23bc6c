// The objects of the programs that are slow to compile: four C libraries whose sources come in
// crates, each with a driver of ours, and the bytecode VM. Every contender links the same objects.
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";

import { compileOnce, cowrt } from "./build.mjs";
import { execute } from "./command.mjs";

/**
 * @typedef {object} Library
 * @property {string} crate
 * @property {string} directory how its path in the crate starts
 * @property {RegExp} files its sources
 * @property {string[]} flags
 */

/** @type {Record<string, Library>} */
const LIBRARIES = {
  sqlite: {
    crate: "libsqlite3-sys",
    directory: "sqlite3",
    files: /^sqlite3\.c$/,
    flags: ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"],
  },
  lua: {
    crate: "lua-src",
    directory: "lua-5.4",
    files: /^(?!linit|liolib|loadlib|loslib).*\.c$/,
    flags: ["-Dl_signalT=int", "-Dl_randomizePivot()=0"],
  },
  zlib: { crate: "libz-sys", directory: "src/zlib", files: /^(?!gz)[^/]*\.c$/, flags: [] },
  xz: {
    crate: "lzma-sys",
    directory: ".",
    files: /(liblzma\/.*(?<!tablegen|_small)|cpucores|physmem)\.c$/,
    flags: ["-DHAVE_CONFIG_H", "-D_WASI_EMULATED_SIGNAL"],
  },
};

/** Those that are built with polls everywhere. xz has threads instead. */
export const PROGRAMS = ["sqlite", "lua", "zlib"];

/** @param {Library} library */
async function findSources({ crate, directory }) {
  const query = ["metadata", "--quiet", "--format-version=1", "--filter-platform=wasm32-wasip1"];
  /** @type {{ packages: { name: string, manifest_path: string }[] }} */
  const { packages } = JSON.parse((await execute(["cargo", ...query])).stdout);
  const manifest = packages.find(({ name }) => name === crate)?.manifest_path ?? "";
  const start = join(dirname(manifest), directory);
  const parent = dirname(start);
  const name = readdirSync(parent).sort().find((name) => name.startsWith(basename(start)));
  if (!name) throw new Error(`the crate ${crate} has no ${directory}`);
  return join(parent, name);
}

/**
 * @param {string} program
 * @returns {Promise<{ sources: string[], flags: string[] }>} the library's sources, and the flags for them and the driver
 */
export async function sourcesOf(program) {
  const library = LIBRARIES[program];
  const directory = await findSources(library);
  const all = readdirSync(directory, { recursive: true, encoding: "utf8" }).sort();
  const fromTheTop = all.toSorted((a, b) => a.split("/").length - b.split("/").length);
  const includes = new Set(fromTheTop.map((name) => `-isystem${join(directory, dirname(name))}`));
  const sources = all.filter((name) => library.files.test(name)).map((name) => join(directory, name));
  return { sources, flags: [...includes, ...library.flags] };
}

/** @type {Record<string, string[]>} */
const compiled = {};

/**
 * @param {string} program
 * @returns {Promise<string[]>} the driver's object, then the library's
 */
export async function objectsOf(program) {
  if (compiled[program]) return compiled[program];
  const library = await sourcesOf(program);
  const flags = ["-c", "-O2", ...library.flags];
  const objects = [await cowrt("cc", `${program}.driver.o`, ...flags, `c/${program}.c`)];
  for (const source of library.sources) objects.push(await compileOnce(source, flags, objects[0]));
  return (compiled[program] = objects);
}

/**
 * @param {boolean} isThreaded
 * @returns {Promise<string[]>} the arguments of `cowrt cc` for xz
 */
export async function xzInputs(isThreaded) {
  const [driver, ...library] = await objectsOf("xz");
  if (!isThreaded) return [driver, ...library.filter((object) => !basename(object).includes("_mt."))];
  return ["-DTHREADS=4", "-I", join(await findSources(LIBRARIES.xz), "xz-5.2/src/liblzma/api"), "c/xz.c", ...library];
}

/** That pass of LLVM's has nothing to do in the VM, and takes over 3 GB to find that in the largest. */
const VM_FLAGS = ["-c", "-O2", "-mllvm", "-wasm-disable-fix-irreducible-control-flow-pass"];

/**
 * @param {number} [opcodes]
 * @returns {Promise<{ cowrt: string[], nogc: string[] }>} the arguments of the VM's link, by contender
 */
export async function vmInputs(opcodes) {
  const usual = await cowrt("cc", "vm.o", ...VM_FLAGS, "pass/vm.c");
  const nogc = await cowrt("cc", "nogc.o", ...VM_FLAGS, "pass/nogc.c");
  const vm = opcodes ? await compileOnce("pass/vm.c", [...VM_FLAGS, `-DOPCODES=${opcodes}`], usual) : usual;
  return { cowrt: [vm], nogc: [vm, nogc, "--polls=all"] };
}
