// The sizes of a module and of one function in it.
import { readFileSync } from "node:fs";

const CUSTOM_SECTION = 0;
const CODE_SECTION = 10;
const FUNCTION_NAMES = 1;
const HEADER_BYTES = 8;

class Cursor {
  at = 0;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** Reads a number in LEB128. */
  number() {
    let number = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = this.bytes.readUInt8(this.at++);
      number += (byte & 0x7f) * 2 ** shift;
    }
    return number;
  }

  /** Reads a length, and that many bytes. */
  sized() {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

/**
 * A module's sections, the name section's subsections and its names all have this form.
 * @param {Cursor} cursor
 * @returns {{ id: number, contents: Buffer, size: number }[]} all up to its end
 */
function entries(cursor) {
  const all = [];
  for (let start = cursor.at; start < cursor.bytes.length; start = cursor.at) {
    all.push({ id: cursor.number(), contents: cursor.sized(), size: cursor.at - start });
  }
  return all;
}

/** @param {Buffer} wasm */
const sections = (wasm) => entries(new Cursor(wasm.subarray(HEADER_BYTES)));

/** @type {(all: ReturnType<typeof entries>, id: number) => Cursor} */
const open = (all, id) => new Cursor(all.find((each) => each.id === id)?.contents ?? Buffer.alloc(0));

/**
 * A module's size without names and debug information, which toolchains keep or drop as they like.
 * @param {string} file
 */
export function strippedSize(file) {
  const kept = sections(readFileSync(file)).filter(({ id }) => id !== CUSTOM_SECTION);
  return kept.reduce((sum, { size }) => sum + size, HEADER_BYTES);
}

/**
 * @param {string} file a module that has its names
 * @param {string} name
 */
export function functionSize(file, name) {
  const wasm = readFileSync(file);
  const module = new WebAssembly.Module(wasm);
  const [nameSection] = WebAssembly.Module.customSections(module, "name");
  const names = open(entries(new Cursor(Buffer.from(nameSection))), FUNCTION_NAMES);
  names.number();
  const index = entries(names).find(({ contents }) => contents.toString() === name)?.id;
  if (index === undefined) throw new Error(`${file} has no function ${name}`);

  const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === "function");
  const code = open(sections(wasm), CODE_SECTION);
  const bodies = Array.from({ length: code.number() }, () => code.sized());
  return bodies[index - imported.length].length;
}
