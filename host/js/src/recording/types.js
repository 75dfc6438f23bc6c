// Which modules and functions can be recorded, and the limit that a replay puts on memory.

import { Cursor, Section, Type, readSignatures } from "../signatures.js";
import { RecordingError } from "./errors.js";

/** @import { Signature } from "../signatures.js" */

const PAGE_BYTES = 65536;

/** @param {string} what */
const unrecordable = (what) => new RecordingError("unrecordable", `${what} cannot be recorded`);

/**
 * @param {WebAssembly.Module} module
 * @param {Uint8Array} wasm its bytes
 */
export function recordableSignatures(module, wasm) {
  const signatures = readSignatures(wasm);
  if (signatures === undefined) throw unrecordable("a module with the types of wasm's own collector");
  const other = WebAssembly.Module.imports(module).find(({ kind }) => kind !== "function");
  if (other) throw unrecordable(`the import ${other.module}.${other.name}, which is no function,`);
  return signatures;
}

/**
 * @param {string} name
 * @param {Signature} signature
 */
export function checkNumeric(name, { params, results }) {
  if ([...params, ...results].some((type) => type < Type.F64))
    throw unrecordable(`${name}, which is not all numbers,`);
}

/**
 * A copy of a module whose first memory grows no further than `bytes`, since engines have no such limit.
 * @param {Uint8Array} wasm
 * @param {number} bytes
 */
export function withMemoryLimit(wasm, bytes) {
  /** @type {(number: number) => number[]} */
  const encode = (number) =>
    number < 128 ? [number] : [(number % 128) | 128, ...encode(Math.floor(number / 128))];
  const cursor = new Cursor(wasm);
  for (const { id, start, end } of cursor.sections()) {
    const count = id === Section.MEMORY ? cursor.number() : 0;
    if (count === 0) continue;
    const [flags, least] = [cursor.number(), cursor.number()];
    const allowed = flags & 1 ? cursor.number() : flags & 4 ? 2 ** 48 : 2 ** 16;
    const most = Math.max(least, Math.min(allowed, Math.floor(bytes / PAGE_BYTES)));
    const contents = [
      ...[count, flags | 1, least, most].flatMap(encode),
      ...wasm.subarray(cursor.at, end),
    ];
    const section = [id, ...encode(contents.length), ...contents];
    const limited = new Uint8Array(start + section.length + wasm.length - end);
    limited.set(wasm.subarray(0, start));
    limited.set(section, start);
    limited.set(wasm.subarray(end), start + section.length);
    return limited;
  }
  return wasm;
}

/**
 * A function's results as a list.
 * @param {readonly number[]} types
 * @param {any} returned
 * @returns {unknown[]}
 */
export const listResults = (types, returned) =>
  types.length > 1 ? Array.from(returned) : [returned];
