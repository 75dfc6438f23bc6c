// The types of a module's imports and exports, which engines do not tell.

import { RecordingError } from "./errors.js";

/** @typedef {{ params: number[], results: number[] }} Signature in wasm's codes for types */

export const Type = Object.freeze({ I32: 0x7f, I64: 0x7e, F32: 0x7d, F64: 0x7c });

const Section = Object.freeze({ TYPE: 1, IMPORT: 2, FUNCTION: 3, MEMORY: 5, EXPORT: 7 });
const FUNCTION_TYPE = 0x60;
const HEADER_BYTES = 8;
const PAGE_BYTES = 65536;

/** The codes of references that a heap type follows. */
const TYPED_REFERENCES = [0x63, 0x64];

/** Reads a module that the engine has found valid. */
class Cursor {
  #wasm;
  at = HEADER_BYTES;

  /** @param {Uint8Array} wasm */
  constructor(wasm) {
    this.#wasm = wasm;
  }

  number() {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#wasm[this.at++];
      number += (byte & 127) * scale;
      if (!(byte >= 128)) return number;
    }
  }

  /**
   * @template T
   * @param {() => T} item
   */
  list(item) {
    return Array.from({ length: this.number() }, item);
  }

  text() {
    const length = this.number();
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(
      this.#wasm.subarray(this.at, (this.at += length)),
    );
  }

  /** Moves to the contents of each section, one after another. */
  *sections() {
    for (let end; this.at < this.#wasm.length; this.at = end) {
      const [start, id, length] = [this.at, this.number(), this.number()];
      end = this.at + length;
      yield { id, start, end };
    }
  }
}

/** @param {string} what */
const unrecordable = (what) => new RecordingError("unrecordable", `${what} cannot be recorded`);

/**
 * @param {Uint8Array} wasm
 * @returns {{ imports: Map<string, Signature>, exports: Map<string, Signature> }} an import's name
 *   has its module in front
 */
export function readSignatures(wasm) {
  const cursor = new Cursor(wasm);
  const [imports, exports] = [new Map(), new Map()];
  /** @type {Signature[]} */
  let types = [];
  /** @type {Signature[]} */
  let functions = [];
  const valueType = () => {
    const code = cursor.number();
    if (TYPED_REFERENCES.includes(code)) cursor.number();
    return code;
  };
  const readType = () => {
    if (cursor.number() !== FUNCTION_TYPE)
      throw unrecordable("a module with the types of wasm's own collector");
    return { params: cursor.list(valueType), results: cursor.list(valueType) };
  };
  const readImport = () => {
    const name = `${cursor.text()}.${cursor.text()}`;
    if (cursor.number() !== 0) throw unrecordable(`the import ${name}, which is no function,`);
    const signature = types[cursor.number()];
    imports.set(name, signature);
    return signature;
  };
  const readExport = () => {
    const [name, kind, index] = [cursor.text(), cursor.number(), cursor.number()];
    if (kind === 0) exports.set(name, functions[index]);
  };
  for (const { id } of cursor.sections()) {
    if (id === Section.TYPE) types = cursor.list(readType);
    if (id === Section.IMPORT) functions = cursor.list(readImport);
    if (id === Section.FUNCTION)
      functions = functions.concat(cursor.list(() => types[cursor.number()]));
    if (id === Section.EXPORT) cursor.list(readExport);
  }
  return { imports, exports };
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
