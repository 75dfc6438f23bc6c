// The objects of the programs that are slow to compile: three C libraries whose sources come in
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
  zlib: { crate: "libz-sys", directory: "src/zlib", files: /^(?!gz).*\.c$/, flags: [] },
};

export const PROGRAMS = Object.keys(LIBRARIES);

/** @param {Library} library */
async function findSources({ crate, directory }) {
  const query = ["metadata", "--quiet", "--format-version=1", "--filter-platform=wasm32-wasip1"];
  /** @type {{ packages: { name: string, manifest_path: string }[] }} */
  const { packages } = JSON.parse((await execute(["cargo", ...query])).stdout);
  const manifest = packages.find(({ name }) => name === crate)?.manifest_path ?? "";
  const parent = join(dirname(manifest), dirname(directory));
  const name = readdirSync(parent).sort().find((name) => name.startsWith(basename(directory)));
  if (!name) throw new Error(`the crate ${crate} has no ${directory}`);
  return join(parent, name);
}

/** @type {Record<string, string[]>} */
const compiled = {};

/**
 * @param {string} program
 * @returns {Promise<string[]>} the driver's object, then the library's
 */
export async function objectsOf(program) {
  if (compiled[program]) return compiled[program];
  const library = LIBRARIES[program];
  const directory = await findSources(library);
  const flags = ["-c", "-O2", "-I", directory, ...library.flags];
  const objects = [await cowrt("cc", `${program}.driver.o`, ...flags, `c/${program}.c`)];
  for (const name of readdirSync(directory).filter((name) => library.files.test(name)).sort()) {
    objects.push(await compileOnce(join(directory, name), flags, objects[0]));
  }
  return (compiled[program] = objects);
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
