// The real programs: C libraries whose sources come in crates, each with a driver of ours.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

import { execute } from "./command.mjs";
import { COWRT, OUTPUT, SOURCES } from "./paths.mjs";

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
function findSources({ crate, directory }) {
  const query = ["metadata", "--quiet", "--format-version=1", "--filter-platform=wasm32-wasip1"];
  /** @type {{ packages: { name: string, manifest_path: string }[] }} */
  const { packages } = JSON.parse(execute(["cargo", ...query]));
  const manifest = packages.find(({ name }) => name === crate)?.manifest_path ?? "";
  const parent = join(dirname(manifest), dirname(directory));
  const name = readdirSync(parent).sort().find((name) => name.startsWith(basename(directory)));
  if (!name) throw new Error(`the crate ${crate} has no ${directory}`);
  return join(parent, name);
}

/**
 * Compiles a source, unless an earlier run has.
 * @param {string[]} cc the command, without its files
 * @param {string} source
 * @param {string} witness a fresh object that changes whenever this one would, as with the compiler
 * @returns {string} the object
 */
export function compileOnce(cc, source, witness) {
  const hash = createHash("sha256").update(cc.join()).update(readFileSync(witness));
  const object = join(OUTPUT, `${basename(source)}.${hash.digest("hex").slice(0, 16)}.o`);
  if (!existsSync(object)) execute([...cc, source, "-o", object]);
  return object;
}

/** @type {Map<string, string[]>} */
const compiled = new Map();

/**
 * Compiles a program. Every contender links these same objects.
 * @param {string} program
 * @returns {string[]} the driver's object, then the library's
 */
export function objectsOf(program) {
  const [library, known] = [LIBRARIES[program], compiled.get(program)];
  if (known) return known;
  if (!library) throw new Error(`there is no program ${program}`);
  const directory = findSources(library);
  const cc = [COWRT, "cc", "-c", "-O2", "-I", directory, ...library.flags];
  const driver = join(OUTPUT, `${program}.driver.o`);
  execute([...cc, join(SOURCES, `c/${program}.c`), "-o", driver]);

  // SQLite takes a minute.
  const sources = readdirSync(directory).filter((name) => library.files.test(name));
  const objects = sources.sort().map((name) => compileOnce(cc, join(directory, name), driver));
  compiled.set(program, [driver, ...objects]);
  return [driver, ...objects];
}

/**
 * @param {string} program
 * @param {string} file
 * @param {string[]} options for `cowrt link`
 */
export function linkProgram(program, file, ...options) {
  execute([COWRT, "link", ...options, ...objectsOf(program), "-o", file]);
}
