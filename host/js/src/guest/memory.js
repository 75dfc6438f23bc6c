// The guest's memory. Every address and length is checked, and no view outlives a growth.

import { MemoryError } from "../errors.js";
import { isData } from "../options.js";
import { createDecoder, encoder } from "../platform/text.js";

/** @import { Data } from "../options.js" */
/** @import { Barrier } from "./barrier.js" */
/** @import { Writes } from "../recording/writes.js" */

/** @typedef {number | bigint} Word An address or a length as wasm gives it, perhaps negative. */

/** Engines hold no longer string. */
const LONGEST_STRING_BYTES = 2 ** 30;

const decoder = createDecoder();

/**
 * @param {Data} data
 * @returns {Uint8Array} a view, unless it was text
 */
export function toBytes(data) {
  if (typeof data === "string") return encoder.encode(data);
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new TypeError(`expected a string or bytes, and got ${typeof data}`);
}

/**
 * A value that is to enter the guest later, by when its owner may have changed an array.
 * @param {unknown} value
 */
export function snapshot(value) {
  return typeof value === "object" && isData(value) ? toBytes(value).slice() : value;
}

/** @param {Word} word */
export function unsigned(word) {
  if (typeof word === "bigint") return Number(BigInt.asUintN(64, word));
  if ((word | 0) === word) return word >>> 0;
  if (Number.isSafeInteger(word) && word > 0) return word;
  throw new TypeError(`${String(word)} is no address or length`);
}

export class Memory {
  #source;
  #barrier;
  /** @type {Writes | undefined} is told of all that may be written, while the guest is recorded */
  #writes;
  #data = new DataView(new ArrayBuffer(0));
  #size = 0;
  /** Empty once the buffer is detached, which is far quicker to see than to get the buffer. */
  #probe = new Uint8Array(0);

  /**
   * @param {() => ArrayBuffer} source gives the current buffer
   * @param {Barrier} [barrier] is told of all that may be written
   */
  constructor(source, barrier) {
    this.#source = source;
    this.#barrier = barrier;
  }

  /**
   * @param {Memory} memory one that has not been used yet
   * @param {Writes} writes
   */
  static watch(memory, writes) {
    memory.#writes = writes;
  }

  /** In bytes. */
  get size() {
    this.#refresh();
    return this.#size;
  }

  /** All of memory, for numbers, which are little-endian. It is good until the guest next runs. */
  get data() {
    this.#barrier?.expose();
    return this.#all();
  }

  #all() {
    if (this.#probe.length === 0) this.#refresh();
    return this.#data;
  }

  #refresh() {
    const buffer = this.#source();
    if (buffer === this.#data.buffer) return;
    this.#data = this.#writes?.watch(buffer) ?? new DataView(buffer);
    this.#size = buffer.byteLength;
    this.#probe = new Uint8Array(buffer, 0, Math.min(this.#size, 1));
  }

  /**
   * Checks that a range lies in memory, and gives its offset in `data`.
   * @param {Word} address
   * @param {Word} length
   */
  offset(address, length) {
    const start = unsigned(address);
    const bytes = unsigned(length);
    if (start + bytes > this.#size && start + bytes > this.size) {
      const range = `${bytes} bytes at 0x${start.toString(16)}`;
      throw new MemoryError(`${range} lie outside the guest's memory of ${this.#size} bytes`);
    }
    return start;
  }

  /**
   * The bytes themselves. The view is good until the guest next runs.
   * @param {Word} address
   * @param {Word} length
   */
  view(address, length) {
    const view = this.#view(address, length);
    this.#writes?.touch(view.byteOffset, view.length, false);
    this.#barrier?.touch(view.byteOffset, view.length);
    return view;
  }

  /**
   * @param {Word} address
   * @param {Word} length
   */
  #view(address, length) {
    const start = this.offset(address, length);
    return new Uint8Array(this.#all().buffer, start, unsigned(length));
  }

  /**
   * A copy of the bytes.
   * @param {Word} address
   * @param {Word} length
   */
  bytes(address, length) {
    return this.#view(address, length).slice();
  }

  /**
   * Decodes UTF-8.
   * @param {Word} address
   * @param {Word} [length] by default, up to the first NUL
   */
  string(address, length = this.#lengthAt(address)) {
    const bytes = this.#view(address, length);
    try {
      if (bytes.length < LONGEST_STRING_BYTES) return decoder.decode(bytes);
    } catch {
      // Some engines' limit is lower.
    }
    throw new MemoryError(`${bytes.length} bytes are too many for a string`);
  }

  /** @param {Word} address */
  #lengthAt(address) {
    const start = this.offset(address, 1);
    const length = this.#view(start, Math.min(this.size - start, LONGEST_STRING_BYTES)).indexOf(0);
    if (length < 0) throw new MemoryError(`the string at 0x${start.toString(16)} has no end`);
    return length;
  }

  /**
   * Copies text or bytes in. It adds no NUL, and writes nothing unless all of it fits.
   * @param {Word} address
   * @param {Data} data
   * @param {Word} [capacity] the room that the guest has there
   * @returns {number} how many bytes it wrote
   */
  write(address, data, capacity) {
    const bytes = toBytes(data);
    if (capacity !== undefined && bytes.length > unsigned(capacity)) {
      throw new MemoryError(`${bytes.length} bytes do not fit in ${unsigned(capacity)}`);
    }
    const view = this.#view(address, bytes.length);
    this.#writes?.touch(view.byteOffset, view.length, true);
    this.#barrier?.touch(view.byteOffset, view.length);
    view.set(bytes);
    return bytes.length;
  }
}
