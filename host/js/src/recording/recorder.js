// Wraps a guest's imports and exports, to report each call to the core's recorder.

import { End, PROGRAM_ORIGIN, WASI_MODULE } from "../abi.js";
import { ClosedError, ExitError, TrapError, messageOf } from "../errors.js";
import { Memory } from "../guest/memory.js";
import { RecordingError } from "./errors.js";
import { checkNumeric, listResults, recordableSignatures } from "./types.js";
import { Writes } from "./writes.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Platform } from "../platform/platform.js" */
/** @import { Core } from "./core.js" */
/** @import { Signature } from "../signatures.js" */

const CLOCK = `${WASI_MODULE}.clock_time_get`;

export class Recorder {
  #core;
  #guest;
  #signatures;
  #writes;
  /** Nothing may follow a write that has failed, so that the file is cut and not damaged. */
  #isWritable = true;
  /** Where the guest says whether the program or the runtime calls an import; -1 if it does not. */
  #originAddress = -1;

  /**
   * @param {Core} core
   * @param {Guest} guest
   * @param {{ module: WebAssembly.Module, wasm: Uint8Array }} code
   * @param {string | URL | ((chunk: Uint8Array) => unknown)} place
   * @param {Platform} platform
   */
  constructor(core, guest, { module, wasm }, place, platform) {
    this.#core = core;
    this.#guest = guest;
    this.#writes = new Writes(core);
    this.#signatures = recordableSignatures(module, wasm);
    this.#signatures.imports.forEach((signature, name) => checkNumeric(name, signature));
    /** @type {ReturnType<Platform["create"]>} */
    const destination =
      typeof place === "function" ? { write: place } : this.#writing(() => platform.create(place));
    guest.onEnd((failure) => {
      try {
        this.#end(failure);
      } catch {
        // The guest has already ended, for another cause. The recording is only cut short.
      }
      destination.close?.();
    });
    core.sinks = [(chunk) => this.#isWritable && this.#writing(() => destination.write(chunk))];
    core.setInputs(wasm);
    core.call(core.exports.record_start);
    for (const memory of [guest.memory, guest.userMemory]) Memory.watch(memory, this.#writes);
  }

  /**
   * @template T
   * @param {() => T} work
   */
  #writing(work) {
    try {
      return work();
    } catch (cause) {
      this.#isWritable = false;
      const message = `cannot write the recording: ${messageOf(cause)}`;
      throw this.#guest.end(new RecordingError("unwritable", message, { cause }));
    }
  }

  /** @param {Error} failure */
  #end(failure) {
    const core = this.#core;
    const status = failure instanceof ExitError ? failure.status : 0;
    /** @type {number} */
    let how = failure instanceof TrapError ? End.TRAP : End.STOPPED;
    if (failure instanceof ExitError) how = End.EXIT;
    if (failure instanceof ClosedError) how = End.CLOSED;
    core.setInputs(how === End.TRAP || how === End.STOPPED ? failure.message : "");
    core.call(core.exports.record_end, how, status);
  }

  /** Follows each report to the core. Whatever keeps that from being recorded ends the guest. */
  #settle() {
    try {
      this.#core.settle();
    } catch (error) {
      throw error instanceof RecordingError ? this.#guest.end(error) : error;
    }
  }

  /**
   * @param {WebAssembly.Exports} exports
   * @returns {WebAssembly.Exports}
   */
  wrapExports(exports) {
    this.#core.attach(exports);
    this.#originAddress = this.#core.call(this.#core.exports.record_origin_address);
    const wrapped = Object.entries(exports).map(([name, value]) => {
      const signature = this.#signatures.exports.get(name);
      if (signature === undefined || typeof value !== "function") return [name, value];
      const call = this.#wrapExport(name, signature, value);
      return [name, Object.defineProperty(call, "length", { value: value.length })];
    });
    return Object.fromEntries(wrapped);
  }

  /** @param {WebAssembly.ExportValue} value an export that is no function, as the host is to have it */
  wrapValue(value) {
    return value instanceof WebAssembly.Memory ? this.#writes.watchBuffer(value) : value;
  }

  /**
   * @param {string} name
   * @param {Signature} signature
   * @param {Function} run
   * @returns {(...args: unknown[]) => unknown}
   */
  #wrapExport(name, signature, run) {
    try {
      checkNumeric(name, signature);
    } catch (refusal) {
      // The module can still be recorded, as long as the host does not call this.
      return () => {
        throw this.#guest.end(/** @type {Error} */ (refusal));
      };
    }
    const core = this.#core;
    const { record_enter, record_returned } = core.exports;
    const index = core.declare(name, signature, false);
    return (...args) => {
      core.setValues(signature.params, args);
      this.#writes.compare();
      record_enter(index);
      this.#settle();
      const returned = run(...args);
      core.setValues(signature.results, listResults(signature.results, returned));
      record_returned(index);
      this.#settle();
      return returned;
    };
  }

  /**
   * @param {string} name with its module in front
   * @param {Function} run
   */
  wrapImport(name, run) {
    const signature = this.#signatures.imports.get(name) ?? { params: [], results: [] };
    const index = this.#core.declare(name, signature, true);
    const wrap = (/** @type {Function} */ body) => this.#wrapImport(index, signature, body);
    const isClock = name === CLOCK && signature.params.length === 3 && signature.results.length === 1;
    return isClock ? this.#wrapClock(index, run, wrap) : wrap(run);
  }

  /**
   * @param {number} index
   * @param {Signature} signature
   * @param {Function} run
   * @returns {(...args: unknown[]) => unknown}
   */
  #wrapImport(index, { params, results }, run) {
    const [core, writes] = [this.#core, this.#writes];
    const { record_begin, record_finish, is_system } = core.exports;
    const isSystem = Boolean(is_system(index));
    return (...args) => {
      core.setValues(params, args);
      record_begin(index);
      this.#settle();
      writes.isIgnoring = isSystem;
      const returned = listResults(results, run(...args));
      writes.isIgnoring = false;
      core.setValues(results, returned);
      writes.compare();
      record_finish(index);
      this.#settle();
      return results.length > 1 ? returned : returned[0];
    };
  }

  /**
   * Programs read WASI's clock millions of times, so a reading enters the core only once.
   * @param {number} index
   * @param {Function} run
   * @param {(run: Function) => Function} wrap the usual way, for failures and the runtime's calls
   * @returns {(id: number, precision: bigint, out: number) => unknown}
   */
  #wrapClock(index, run, wrap) {
    const [core, writes, wrapped] = [this.#core, this.#writes, wrap(run)];
    const { record_clock } = core.exports;
    return (id, precision, out) => {
      const [memory, origin, at] = [core.guestBytes, this.#originAddress, out >>> 0];
      if (at + 8 > memory.length || (origin >= 0 && memory[origin] !== PROGRAM_ORIGIN))
        return wrapped(id, precision, out);
      writes.isIgnoring = true;
      const result = run(id, precision, out);
      writes.isIgnoring = false;
      if (result !== 0) return wrap(() => result)(id, precision, out);
      record_clock(index, id, loadWord(memory, at), loadWord(memory, at + 4));
      this.#settle();
      return result;
    };
  }
}

/** @type {(bytes: Uint8Array, at: number) => number} 32 little-endian bits */
const loadWord = (bytes, at) =>
  bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
