// Turns all that crosses a guest's boundary into events, by wrapping its imports and its exports.
//
// An event is written once it has happened, so a replay shows nothing that did not. Whatever has an
// effect outside the guest is handed over at once, and so outlives a kill.

import { ClosedError, ExitError, TrapError, messageOf } from "../errors.js";
import { Memory, toBytes } from "../guest/memory.js";
import { NOTHING, checksum, load, view } from "./bytes.js";
import { RecordingError } from "./errors.js";
import { End, Kind, Writer } from "./format/events.js";
import { Journal, JournalMode, Origin, Request, mayHaveJournal } from "./journal.js";
import { SystemCall } from "./system.js";
import { Type, checkNumeric, listResults, readSignatures, toBits } from "./types.js";
import { Writes } from "./writes.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Platform } from "../platform/platform.js" */
/** @import { Integer } from "./bytes.js" */
/** @import { Signature } from "./types.js" */

/** How long events without an effect may wait for the next, which bounds what a kill loses. */
const LONGEST_DELAY_MILLISECONDS = 10;

export const MONOTONIC = 1n;

/** The runtime's other exports belong to tools. */
const RECORDED_EXPORT =
  /^(?!cowrt\.)|^cowrt\.(attach|run|park|wake|cancel|post|buffer|release|pin|unpin)$/;

/**
 * Gives all of a memory, as it is at each call.
 * @param {unknown} memory
 */
export function follow(memory) {
  let bytes = NOTHING;
  // Growth detaches the buffer, which is far quicker to see than a new one is to get.
  return () =>
    bytes.length === 0 && memory instanceof WebAssembly.Memory
      ? (bytes = new Uint8Array(memory.buffer))
      : bytes;
}

export class Recorder {
  #guest;
  #signatures;
  #mayHaveJournal;
  #writer;
  /** On Node the global is a getter. */
  #performance = performance;
  #flushedAt = 0;
  #hasEnded = false;
  /** @type {() => Uint8Array} */
  #memory = () => NOTHING;
  /** @type {Journal | undefined} */
  #journal;
  #writes = new Writes(() => this.#memory());
  /** @type {Map<number, bigint>} the last reading of each */
  #clocks = new Map();
  /** @type {Map<string, bigint>} the bytes in the strings that each call gives */
  #sizes = new Map();

  /**
   * @param {Guest} guest
   * @param {Uint8Array} wasm
   * @param {string | URL | ((chunk: Uint8Array) => unknown)} place
   * @param {Platform} platform
   */
  constructor(guest, wasm, place, platform) {
    this.#guest = guest;
    this.#signatures = readSignatures(wasm);
    this.#signatures.imports.forEach((signature, name) => checkNumeric(name, signature));
    this.#mayHaveJournal = mayHaveJournal(wasm);
    /** @type {ReturnType<Platform["create"]>} */
    const destination =
      typeof place === "function" ? { write: place } : this.#writing(() => platform.create(place));
    guest.onEnd((failure) => {
      try {
        this.#endFor(failure);
      } catch {
        // The guest has already ended, for another cause. The recording is only cut short.
      }
      destination.close?.();
    });
    this.#writer = new Writer((chunk) => this.#writing(() => destination.write(chunk)));
    this.#emit(Kind.START, [wasm.length, checksum(wasm), 0]);
    this.#flush();
    Memory.watch(guest.memory, this.#writes);
  }

  /**
   * Nothing may follow a write that has failed, so that the file is cut and not damaged.
   * @template T
   * @param {() => T} work
   */
  #writing(work) {
    try {
      return work();
    } catch (cause) {
      this.#hasEnded = true;
      throw this.#guest.end(
        new RecordingError("unwritable", `cannot write the recording: ${messageOf(cause)}`, {
          cause,
        }),
      );
    }
  }

  /**
   * @param {number} kind
   * @param {readonly (Integer | string)[]} numbers
   * @param {Uint8Array} [bytes]
   */
  #emit(kind, numbers, bytes = NOTHING) {
    if (this.#hasEnded) return;
    this.#writer.write(kind, numbers, bytes);
    if (this.#performance.now() - this.#flushedAt > LONGEST_DELAY_MILLISECONDS) this.#flush();
  }

  #flush() {
    this.#flushedAt = this.#performance.now();
    this.#writer.flush();
  }

  #leaveHost() {
    this.#writes.leaveHost(
      (start, bytes) => this.#emit(Kind.WRITE, [start], bytes),
      (offset, word) => this.#emit(Kind.PORT, [offset, word]),
    );
  }

  /**
   * @param {bigint} how
   * @param {Integer} status
   * @param {string} message
   */
  #end(how, status, message) {
    if (this.#hasEnded) return;
    this.#emit(Kind.END, [how, status], toBytes(message));
    this.#hasEnded = true;
    this.#flush();
  }

  /** @param {Error} failure */
  #endFor(failure) {
    if (failure instanceof ExitError) return this.#end(End.EXIT, failure.status >>> 0, "");
    if (failure instanceof ClosedError) return this.#end(End.CLOSED, 0, "");
    this.#end(failure instanceof TrapError ? End.TRAP : End.STOPPED, 0, failure.message);
  }

  /**
   * Whatever keeps an event from being recorded ends the guest.
   * @template T
   * @param {() => T} work
   */
  #guarded(work) {
    try {
      return work();
    } catch (error) {
      throw error instanceof RecordingError ? this.#guest.end(error) : error;
    }
  }

  /**
   * @param {WebAssembly.Exports} exports
   * @returns {WebAssembly.Exports}
   */
  wrapExports(exports) {
    this.#memory = follow(exports.memory);
    if (this.#mayHaveJournal) this.#journal = Journal.find(this.#memory(), JournalMode.EXACT);
    const wrapped = Object.entries(exports).map(([name, value]) => {
      const signature = this.#signatures.exports.get(name);
      if (signature === undefined || typeof value !== "function") return [name, value];
      const call = RECORDED_EXPORT.test(name)
        ? (/** @type {unknown[]} */ ...args) => this.#call(name, signature, value, args)
        : (/** @type {unknown[]} */ ...args) => this.#callTool(value, args);
      return [name, Object.defineProperty(call, "length", { value: value.length })];
    });
    return Object.fromEntries(wrapped);
  }

  /** @param {WebAssembly.ExportValue} value an export that is no function, as the host is to have it */
  wrapValue(value) {
    return value instanceof WebAssembly.Memory ? this.#writes.watchBuffer(value) : value;
  }

  /**
   * This is no event, and what it writes is not the host's.
   * @param {Function} run
   * @param {unknown[]} args
   */
  #callTool(run, args) {
    this.#leaveHost();
    const returned = run(...args);
    this.#writes.leaveGuest();
    return returned;
  }

  /**
   * @param {string} name
   * @param {Signature} signature
   * @param {Function} run
   * @param {unknown[]} args
   */
  #call(name, signature, run, args) {
    this.#guarded(() => checkNumeric(name, signature));
    const bits = toBits(signature.params, args);
    this.#leaveHost();
    this.#emit(Kind.ENTER, [name, ...bits]);
    const returned = run(...args);
    const results = toBits(signature.results, listResults(signature.results, returned));
    if (name === "cowrt.attach") this.#writes.setPort(Number(results[0]));
    this.#writes.leaveGuest();
    this.#emit(Kind.RETURN, this.#writes.isPending ? [] : results);
    return returned;
  }

  /**
   * @param {string} name with its module in front
   * @param {Function} run
   */
  wrapImport(name, run) {
    const { params, results } = this.#signatures.imports.get(name) ?? { params: [], results: [] };
    const system = SystemCall.find(name);
    const wrapped = (/** @type {unknown[]} */ ...args) => {
      const finish = this.#guarded(() => this.#begin(name, system, toBits(params, args)));
      this.#writes.isIgnoring = system !== undefined;
      const returned = listResults(results, run(...args));
      this.#writes.isIgnoring = false;
      this.#guarded(() => finish?.(toBits(results, returned)));
      return results.length > 1 ? returned : returned[0];
    };
    const isClock = system?.role === "clock" && params.length === 3 && results.length === 1;
    return isClock ? this.#wrapClock(name, system, run, wrapped) : wrapped;
  }

  /**
   * Programs read WASI's clock millions of times, so that has a way of its own, with little garbage.
   * @param {string} name
   * @param {SystemCall} system
   * @param {Function} run
   * @param {Function} wrapped takes the runtime's own calls
   */
  #wrapClock(name, system, run, wrapped) {
    /** @type {DataView} */
    let data = new DataView(NOTHING.buffer);
    return (/** @type {number} */ id, /** @type {bigint} */ precision, /** @type {number} */ out) => {
      const memory = this.#memory();
      if (memory.length === 0 || this.#journal?.isRuntime(memory)) return wrapped(id, precision, out);
      this.#writes.isIgnoring = true;
      const result = run(id, precision, out);
      this.#writes.isIgnoring = false;
      if (data.buffer !== memory.buffer) data = new DataView(memory.buffer);
      if (result === 0) {
        this.#clock(id >>> 0, data.getBigUint64(out >>> 0, true));
      } else {
        const finish = this.#beginSystem(name, system, toBits([Type.I32, Type.I64, Type.I32], [id, precision, out]));
        finish(toBits([Type.I32], [result]));
      }
      return result;
    };
  }

  /**
   * @param {string} name
   * @param {SystemCall | undefined} system
   * @param {bigint[]} args
   * @returns {((results: bigint[]) => void) | void} what follows the call, if that is an event
   */
  #begin(name, system, args) {
    if (system?.role === "exit") return this.#end(End.EXIT, args[0] ?? 0, "");
    const memory = this.#memory();
    const origin = this.#journal?.origin(memory, name);
    if (origin === Origin.ASIDE) return;
    if (origin === Origin.REQUEST && this.#journal) {
      const { numbers, bytes } = this.#journal.request(memory);
      return numbers[0] <= Request.MARK
        ? this.#emit(Kind.NOTE, numbers, bytes)
        : this.#journal.answer(memory, 0);
    }
    if (system === undefined) {
      this.#writes.leaveGuest();
      this.#emit(Kind.IMPORT, [name, ...args]);
      return (results) => {
        this.#leaveHost();
        this.#emit(Kind.RESULT, results);
        this.#flush();
      };
    }
    if (system.role === "now") return ([now]) => this.#clock(Number(MONOTONIC), now);
    return this.#beginSystem(name, system, args);
  }

  /**
   * @param {string} name
   * @param {SystemCall} system
   * @param {bigint[]} args
   * @returns {(results: bigint[]) => void}
   */
  #beginSystem(name, system, args) {
    const memory = this.#memory();
    const [inputs, userdata] = [system.inputs(memory, args), system.userdata(memory, args)];
    return ([result = 0n]) => {
      const hasSucceeded = system.hasSucceeded(result);
      if (hasSucceeded && system.role === "clock")
        return this.#clock(Number(args[0]), load(this.#memory(), args[2], 8));
      const outputs = hasSucceeded ? this.#outputs(name, system, args, result, userdata) : NOTHING;
      this.#emit(Kind.SYSTEM, [name, result, ...inputs], outputs);
      this.#flush();
    };
  }

  /**
   * @param {string} name
   * @param {SystemCall} system
   * @param {bigint[]} args
   * @param {bigint} result
   * @param {bigint[]} userdata
   */
  #outputs(name, system, args, result, userdata) {
    const memory = this.#memory();
    if (system.role === "sizes")
      this.#sizes.set(name.replace("_sizes", ""), load(memory, args[1], 4));
    if (system.role !== "strings") return system.outputs(memory, args, result, userdata);
    const size = this.#sizes.get(name);
    if (size === undefined)
      throw new RecordingError("unrecordable", `${name} was called before its sizes`);
    return view(memory, args[1], size);
  }

  /**
   * @param {number} id
   * @param {bigint} now
   */
  #clock(id, now) {
    this.#emit(Kind.CLOCK, [id, BigInt.asUintN(64, now - (this.#clocks.get(id) ?? 0n))]);
    this.#clocks.set(id, now);
  }
}
