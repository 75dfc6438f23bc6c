// The `cowrt` command, and building with it.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";

import { execute, findProgram } from "./command.mjs";
import { OUTPUT, RELEASE, SOURCES } from "./paths.mjs";

const named = process.env.COWRT_COMMAND;

/** The command, built from the sources as they are now. `COWRT_COMMAND` names another. */
export const COWRT = named
  ? resolve(named.includes("/") ? named : (findProgram(named) ?? named))
  : join(RELEASE, "cowrt");

/** @param {string[]} options which of the targets of the command's package to build */
export function buildWithCargo(...options) {
  console.error(`building with cargo ${options.join(" ")}`);
  return execute(["cargo", "build", "--release", "-p", "cowrt-cli", ...options]);
}

/** Makes the command and the directory of outputs ready. */
export async function prepare() {
  if (!named) await buildWithCargo("--bin", "cowrt");
  else if (!existsSync(COWRT)) throw new Error(`COWRT_COMMAND names ${named}, which does not exist`);
  mkdirSync(OUTPUT, { recursive: true });
}

/**
 * @param {"cc" | "link" | "instrument"} subcommand
 * @param {string} name of the file to write, in the directory of outputs
 * @param {string[]} args in which paths start from the directory of the workloads
 * @returns {Promise<string>} the file's path
 */
export async function cowrt(subcommand, name, ...args) {
  const file = resolve(OUTPUT, name);
  await execute([COWRT, subcommand, ...args, "-o", file], { cwd: SOURCES });
  return file;
}

/**
 * Compiles a source, unless an earlier run has.
 * @param {string} source
 * @param {string[]} flags
 * @param {string} witness a fresh object that changes whenever this one would, as with the compiler
 * @returns {Promise<string>} the object
 */
export async function compileOnce(source, flags, witness) {
  const hash = createHash("sha256").update([source, ...flags].join()).update(readFileSync(witness));
  const object = join(OUTPUT, `${basename(source)}.${hash.digest("hex").slice(0, 16)}.o`);
  return existsSync(object) ? object : cowrt("cc", object, ...flags, source);
}
