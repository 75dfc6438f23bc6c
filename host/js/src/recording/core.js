// The recorder and the player of the crate `cowrt-replay`, which run as a wasm module. The crate in
// host/js/wasm defines their interface. Only a program that records or replays loads the module.
//
// The module never calls the guest or the user. Its output and its errors wait here until it has
// returned, so no exception passes through it and nothing enters it twice.

import { LoadError, messageOf } from "../errors.js";
import { toBytes } from "../guest/memory.js";
import { Type } from "../signatures.js";
import { RecordingError } from "./errors.js";

/** @import { Data } from "../options.js" */
/** @import { OpenFile } from "../platform/platform.js" */
/** @import { Code } from "./errors.js" */
/** @import { Signature } from "../signatures.js" */

/** @typedef {(...args: any[]) => number} Export */

const NOTHING = new Uint8Array(0);

/** A loop copies up to this many bytes faster than a view of them can be made. */
const SHORT_BYTES = 64;

/** @type {WebAssembly.Module | undefined} */
let compiled;

async function compile() {
  try {
    const text = atob((await import("../../dist/cowrt-replay.js")).BASE64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return await WebAssembly.compile(bytes);
  } catch (cause) {
    const what = "cannot load cowrt-replay.js, which records and replays";
    throw new LoadError(`${what}: ${messageOf(cause)}`, { cause });
  }
}

/** All of a memory, as it is now. */
class Bytes {
  /** @type {WebAssembly.Memory | undefined} */
  memory;
  #bytes = NOTHING;

  get() {
    // Growth detaches the buffer, which is far quicker to see than a new one is to get.
    if (this.#bytes.length === 0 && this.memory) this.#bytes = new Uint8Array(this.memory.buffer);
    return this.#bytes;
  }
}

/** @type {(from: Uint8Array, start: number, to: Uint8Array, place: number, length: number) => void} */
function copy(from, start, to, place, length) {
  if (length > SHORT_BYTES) to.set(from.subarray(start, start + length), place);
  else for (let at = 0; at < length; at++) to[place + at] = from[start + at];
}

/** @param {unknown} value */
const isObject = (value) => typeof value === "object" || typeof value === "function";

/** One instance of the module, for one recording or one replay. */
export class Core {
  /** @type {Record<string, Export>} */
  exports = {};
  /** @type {((chunk: Uint8Array) => void)[]} they take what the module writes */
  sinks = [];
  /** @type {OpenFile["readAt"]} reads the recording that is replayed */
  readAt = () => NOTHING;
  /** @type {Uint8Array[]} what the exports have given besides their results */
  replies = [];

  #own = new Bytes();
  #guest = new Bytes();
  /** @type {DataView} the values of a call, 8 bytes each */
  #values = new DataView(NOTHING.buffer);
  /** @type {Uint8Array | undefined} the memory that `#values` is a view of */
  #valuesMemory;
  /** @type {Uint8Array[]} */
  #inputs = [];
  /** @type {{ sink: number, chunk: Uint8Array }[]} */
  #outputs = [];
  #hasFailed = false;

  static async load() {
    const core = new Core();
    compiled ??= await compile();
    const { exports } = await WebAssembly.instantiate(compiled, { js: core.#imports() });
    core.exports = /** @type {Record<string, Export>} */ (exports);
    core.#own.memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    return core;
  }

  /** @returns {Record<string, (...args: number[]) => unknown>} */
  #imports() {
    // On Node the global `performance` is a getter.
    const [own, guest, clock] = [this.#own, this.#guest, performance];
    /** @type {(pointer: number, length: number) => Uint8Array} */
    const view = (pointer, length) => own.get().subarray(pointer >>> 0, (pointer >>> 0) + length);
    return {
      milliseconds: () => clock.now(),
      memory_size: () => guest.get().length,
      memory_read: (start, into, length) => copy(guest.get(), start, own.get(), into >>> 0, length),
      memory_write: (start, from, length) => copy(own.get(), from >>> 0, guest.get(), start, length),
      file_read: (offset, into, length) => {
        const bytes = this.readAt(offset, length);
        view(into, length).set(bytes);
        return bytes.length;
      },
      input_length: () => this.#inputs[0].length,
      input: (into, length) => view(into, length).set(this.#inputs.shift() ?? NOTHING),
      reply: (from, length) => this.replies.push(view(from, length).slice()),
      output: (sink, from, length) => this.#outputs.push({ sink, chunk: view(from, length).slice() }),
      fail: () => (this.#hasFailed = true),
    };
  }

  /** @param {WebAssembly.Exports} exports the guest's, whose memory is empty until this is called */
  attach({ memory }) {
    if (memory instanceof WebAssembly.Memory) this.#guest.memory = memory;
  }

  get guestBytes() {
    return this.#guest.get();
  }

  /**
   * Calls an export, and settles the call.
   * @param {Export} run
   * @param {number} [first]
   * @param {number} [second]
   */
  call(run, first, second) {
    const result = run(first, second);
    this.settle();
    return result;
  }

  /** Hands the last call's output to the sinks, and throws its error. */
  settle() {
    if (!this.#hasFailed && this.#outputs.length === 0) return;
    const [code, message] = this.#hasFailed ? this.replies.splice(-2).map(toText) : [];
    this.#hasFailed = false;
    // A sink may end the guest, and so come here again.
    for (let next; (next = this.#outputs.shift()); ) this.sinks[next.sink](next.chunk);
    if (code) throw new RecordingError(/** @type {Code} */ (code), message);
  }

  /** @param {...Data} inputs those of the next call */
  setInputs(...inputs) {
    this.#inputs = inputs.map(toBytes);
  }

  /**
   * Describes one of the guest's functions, and gives the index by which the exports know it.
   * @param {string} name an import's has its module in front
   * @param {Signature} signature
   * @param {boolean} isImport
   */
  declare(name, { params, results }, isImport) {
    this.setInputs(name, Uint8Array.from(params), Uint8Array.from(results));
    return this.exports.declare(isImport);
  }

  #currentValues() {
    const bytes = this.#own.get();
    if (bytes !== this.#valuesMemory) {
      this.#values = new DataView(bytes.buffer, this.exports.values_address());
      this.#valuesMemory = bytes;
    }
    return this.#values;
  }

  /**
   * Sets the values of the next call. It converts them as the engine does, and throws where that would.
   * @param {readonly number[]} types
   * @param {readonly any[]} values
   */
  setValues(types, values) {
    // To convert an object may call the guest, and so set other values. That has to come first.
    if (values.some(isObject)) {
      const given = values;
      values = types.map((type, at) => (type === Type.I64 ? BigInt.asIntN(64, given[at]) : +given[at]));
    }
    const data = this.#currentValues();
    for (let at = 0; at < types.length; at++) {
      if (types[at] === Type.I32) data.setInt32(8 * at, values[at], true);
      else if (types[at] === Type.I64) data.setBigInt64(8 * at, values[at], true);
      else if (types[at] === Type.F64) data.setFloat64(8 * at, values[at], true);
      else data.setFloat32(8 * at, values[at], true);
    }
  }

  /**
   * The values that the last call has given.
   * @param {readonly number[]} types
   */
  getValues(types) {
    const data = this.#currentValues();
    return types.map((type, at) => {
      if (type === Type.I32) return data.getInt32(8 * at, true);
      if (type === Type.I64) return data.getBigInt64(8 * at, true);
      return type === Type.F64 ? data.getFloat64(8 * at, true) : data.getFloat32(8 * at, true);
    });
  }
}

/** @param {Uint8Array} bytes */
export const toText = (bytes) => new TextDecoder().decode(bytes);
