// The types of a module's imports and exports, which engines do not tell.

import { SIGNATURES_SECTION } from "./abi.js";
import { createDecoder } from "./platform/text.js";

/** @typedef {{ params: number[], results: number[] }} Signature in wasm's codes for types */

/**
 * @typedef {object} Signatures
 * @property {Map<string, Signature>} imports each name has its module in front
 * @property {Map<string, Signature>} exports
 */

export const Type = Object.freeze({ I32: 0x7f, I64: 0x7e, F32: 0x7d, F64: 0x7c, EXTERNREF: 0x6f });

export const Section = Object.freeze({ TYPE: 1, IMPORT: 2, FUNCTION: 3, MEMORY: 5, EXPORT: 7 });
const Kind = Object.freeze({ FUNCTION: 0, TABLE: 1, MEMORY: 2, GLOBAL: 3, TAG: 4 });
const FUNCTION_TYPE = 0x60;
const HEADER_BYTES = 8;

/** The codes of references that a heap type follows. */
const TYPED_REFERENCES = [0x63, 0x64];

/** Of the flags of limits, those that add a number: a maximum, and the size of a page. */
const LIMIT_FLAGS = [1, 8];

/** Is thrown at what only later versions of wasm have. */
class Unreadable {}

/** Reads a module that the engine has found valid. */
export class Cursor {
  #wasm;
  #decoder = createDecoder();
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
    return this.#decoder.decode(this.#wasm.subarray(this.at, (this.at += length)));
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

/**
 * @param {Uint8Array} wasm
 * @returns {Signatures | undefined} nothing if it has the types of wasm's own collector
 */
export function readSignatures(wasm) {
  const cursor = new Cursor(wasm);
  const [imports, exports] = [new Map(), new Map()];
  /** @type {Signature[]} */
  let types = [];
  /** @type {Signature[]} */
  const functions = [];
  const valueType = () => {
    const code = cursor.number();
    if (TYPED_REFERENCES.includes(code)) cursor.number();
    return code;
  };
  const readType = () => {
    if (cursor.number() !== FUNCTION_TYPE) throw new Unreadable();
    return { params: cursor.list(valueType), results: cursor.list(valueType) };
  };
  const readFunction = () => functions.push(types[cursor.number()]);
  const readImport = () => {
    const [name, kind] = [`${cursor.text()}.${cursor.text()}`, cursor.number()];
    if (kind === Kind.FUNCTION) return imports.set(name, functions[readFunction() - 1]);
    if (kind > Kind.TAG) throw new Unreadable();
    if (kind === Kind.TABLE || kind === Kind.GLOBAL) valueType();
    const flags = cursor.number();
    if (kind !== Kind.GLOBAL) cursor.number();
    if (kind <= Kind.MEMORY) for (const flag of LIMIT_FLAGS) if (flags & flag) cursor.number();
  };
  const readExport = () => {
    const [name, kind, index] = [cursor.text(), cursor.number(), cursor.number()];
    if (kind === Kind.FUNCTION) exports.set(name, functions[index]);
  };
  try {
    for (const { id } of cursor.sections()) {
      if (id === Section.TYPE) types = cursor.list(readType);
      if (id === Section.IMPORT) cursor.list(readImport);
      if (id === Section.FUNCTION) cursor.list(readFunction);
      if (id === Section.EXPORT) cursor.list(readExport);
    }
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
  return { imports, exports };
}

/**
 * @param {WebAssembly.Module} module
 * @param {Uint8Array | undefined} wasm its bytes. Without them, it has types only if the pass has noted those.
 */
export function signaturesOf(module, wasm) {
  const [outline = wasm] = WebAssembly.Module.customSections(module, SIGNATURES_SECTION).map((each) => new Uint8Array(each));
  return outline && readSignatures(outline);
}
