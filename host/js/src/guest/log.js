// Keeps the log of a guest, of which `cowrt view` makes timelines, profiles and heap snapshots.
//
// The guest's records arrive as writes to descriptors of their own. This adds what only the host
// knows: the time, the engine's part of a stack, and how long imports take. `abi/src/observe.rs` has
// the format. The time is always the real one, since reading a virtual clock would move it.

import {
  ALLOCATION_PERIOD,
  BARE_MODULE,
  FIRST_DESCRIPTOR,
  Kind,
  LEAST_IMPORT_NANOSECONDS,
  LOG_MAGIC,
  LOG_VERSION,
  MAX_ENGINE_FRAMES,
  MAX_RECORD_BYTES,
  RECORD_HEADER_BYTES,
  VECTOR_BYTES,
  WASI_MODULE,
  Want,
} from "../abi.js";
import { CowrtError, MemoryError } from "../errors.js";
import { toBytes, unsigned } from "./memory.js";

/** @import { LogOptions } from "../options.js" */
/** @import { Word } from "./memory.js" */

/**
 * What a log needs of a guest, or of a replay.
 * @typedef {Pick<import("./guest.js").Guest, "log" | "observe" | "memory" | "depth" | "inSystem">} Guest
 */

const HEADER = [...toBytes(LOG_MAGIC), ...toBytes(Uint32Array.of(LOG_VERSION))];

const WASI = `${WASI_MODULE}.`;
const WASI_WRITE = `${WASI}fd_write`;
const BARE_WRITE = `${BARE_MODULE}.write`;
/** They are too quick and too frequent to time. */
const CLOCKS = new Set([`${WASI}clock_time_get`, `${BARE_MODULE}.now`]);

/** V8 and SpiderMonkey give an offset in the module, and JavaScriptCore none. */
const WASM_FRAME = /wasm-function\[(\d+)\](?::(0x[\da-f]+))?\)?(?:@.*)?$/gm;

/**
 * Puts the log in front of an import, and so of a recorder, which then sees none of its records.
 * @param {Guest} guest
 * @param {string} name
 * @param {Function} run
 */
export function logged(guest, name, run) {
  if (CLOCKS.has(name)) return run;
  const call = (/** @type {unknown[]} */ ...args) => (guest.log === undefined ? run(...args) : guest.log.call(name, args, run));
  if (name !== WASI_WRITE && name !== BARE_WRITE) return call;
  const hasVector = name === WASI_WRITE;
  // A CPU profile comes here every 25 µs, so this way makes no garbage and few calls.
  return (/** @type {number} */ fd, /** @type {Word} */ start, /** @type {Word} */ length, /** @type {unknown} */ count) => {
    if (fd < FIRST_DESCRIPTOR || guest.log === undefined) return hasVector ? call(fd, start, length, count) : call(fd, start, length);
    guest.log.receive(fd - FIRST_DESCRIPTOR, hasVector, start, length);
    return 0;
  };
}

/** What `App.observe` gives. Its methods work on a guest that has trapped, exited or been closed, too. */
export class Log {
  #writer;

  /**
   * @param {Guest} guest
   * @param {LogOptions} options
   */
  constructor(guest, options) {
    this.#writer = new LogWriter(guest, options);
  }

  /** Adds a heap snapshot, if the guest has collected objects. */
  heapSnapshot() {
    this.#writer.ask(Want.SNAPSHOT_NOW);
  }

  /**
   * Ends the log. If `write` has thrown, this throws the same.
   * @returns {Uint8Array} all of it, unless it has gone to `write`
   */
  end() {
    return this.#writer.end();
  }
}

export class LogWriter {
  #guest;
  /** @type {Function | undefined} */
  #export;
  #write;
  /** @type {Uint8Array[]} */
  #chunks = [];
  #buffer = new Uint8Array(2 * MAX_RECORD_BYTES);
  #fields = new DataView(this.#buffer.buffer);
  #length = HEADER.length;
  /** @type {{ thrown: unknown } | undefined} */
  #failure;
  /** @type {Uint8Array} its own views of memory, which a recorder does not watch; growth empties them */
  #bytes = new Uint8Array(0);
  /** @type {DataView} */
  #data = new DataView(this.#bytes.buffer);
  /** On Node the global is a getter. */
  #performance = performance;
  #start = performance.now();
  /** The nanoseconds of the imports that it has told of. */
  #inImports = 0;
  /** How often the guest has come here. */
  #writes = 0;

  /**
   * @param {Guest} guest
   * @param {LogOptions} options
   */
  constructor(guest, { timeline, cpu, allocations, snapshots, snapshotAbove = 0, write }) {
    if (guest.log !== undefined || guest.depth !== 0) {
      throw new CowrtError("a log starts between calls, after the last has ended");
    }
    this.#guest = guest;
    this.#export = guest.observe;
    this.#write = write ?? ((/** @type {Uint8Array} */ chunk) => this.#chunks.push(chunk));
    this.#buffer.set(HEADER);
    guest.log = this;
    const wants = (timeline ? Want.TIMELINE : 0) | (snapshots ? Want.SNAPSHOTS : 0);
    const period = Math.ceil(Number(cpu ?? 0) * 1e6);
    if (!this.#export?.(wants, period, allocations ? ALLOCATION_PERIOD : 0, BigInt(snapshotAbove))) {
      guest.log = undefined;
      throw new CowrtError("the module cannot be observed: it has no runtime, or was linked with --no-pass or --no-observe");
    }
  }

  /**
   * This is no call of the program's, so it goes into a guest that is poisoned, too.
   * @param {number} wants
   */
  ask(wants) {
    if (this.#guest.log !== this || this.#guest.depth !== 0) throw new CowrtError("the log has ended, or a call is under way");
    this.#export?.(wants, 0, 0, 0n);
  }

  end() {
    try {
      this.ask(0);
    } catch (thrown) {
      // What a guest that is too damaged to answer has told so far is still good.
      if (!(thrown instanceof WebAssembly.RuntimeError)) throw thrown;
    }
    this.#guest.log = undefined;
    this.#add(Kind.END, this.#now(), new Uint8Array());
    this.#flush();
    if (this.#failure) throw this.#failure.thrown;
    const whole = new Uint8Array(this.#chunks.reduce((sum, chunk) => sum + chunk.length, 0));
    this.#chunks.splice(0).reduce((at, chunk) => (whole.set(chunk, at), at + chunk.length), 0);
    return whole;
  }

  /**
   * Stands in for an import while there is a log.
   * @param {string} name
   * @param {any[]} args
   * @param {Function} run
   */
  call(name, args, run) {
    const [writes, start] = [this.#writes, this.#now()];
    const result = run(...args);
    const time = this.#now() - start;
    // If it has called the guest, the guest has told of that time.
    if (time >= LEAST_IMPORT_NANOSECONDS && writes === this.#writes) {
      this.#inImports += time;
      const record = toBytes(" ".repeat(8) + name.replace(WASI, "").slice(0, 1024));
      setNumber(new DataView(record.buffer), 0, time);
      this.#add(Kind.IMPORT, start + time, record);
    }
    return result;
  }

  #now() {
    return Math.round((this.#performance.now() - this.#start) * 1e6);
  }

  /**
   * Takes a record of the guest's.
   * @param {number} kind
   * @param {boolean} hasVector whether `address` is that of WASI's vector, and not of the record
   * @param {Word} address
   * @param {Word} size
   */
  receive(kind, hasVector, address, size) {
    this.#writes++;
    if (this.#bytes.length === 0) {
      const { buffer } = this.#guest.memory.data;
      [this.#bytes, this.#data] = [new Uint8Array(buffer), new DataView(buffer)];
    }
    let start = unsigned(address);
    if (hasVector && start + VECTOR_BYTES <= this.#bytes.length) {
      size = this.#data.getUint32(start + 4, true);
      start = this.#data.getUint32(start, true);
    }
    const end = start + (kind === Kind.CLOCK ? 8 : unsigned(size));
    if (end > this.#bytes.length || end - start > MAX_RECORD_BYTES) throw new MemoryError("a record of the log is not valid");
    if (kind === Kind.CLOCK) setNumber(this.#data, start, this.#now() - this.#inImports);
    else this.#keep(kind, this.#bytes.subarray(start, end));
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} record
   */
  #keep(kind, record) {
    const time = this.#now();
    if (kind === Kind.SAMPLE || kind === Kind.ALLOCATION) this.#add(Kind.ENGINE_FRAMES, time, engineFrames());
    this.#add(kind, time, record);
  }

  /**
   * @param {number} kind
   * @param {number} time
   * @param {Uint8Array} bytes
   */
  #add(kind, time, bytes) {
    if (this.#length + RECORD_HEADER_BYTES + bytes.length > this.#buffer.length) this.#flush();
    const at = this.#length;
    this.#fields.setUint32(at, kind, true);
    this.#fields.setUint32(at + 4, bytes.length, true);
    setNumber(this.#fields, at + 8, time);
    this.#buffer.set(bytes, at + RECORD_HEADER_BYTES);
    this.#length += RECORD_HEADER_BYTES + bytes.length;
  }

  /** The guest may be in the middle of anything, so it can be neither entered nor thrown through. */
  #flush() {
    const { inSystem } = this.#guest;
    this.#guest.inSystem = true;
    try {
      if (!this.#failure) this.#write(this.#buffer.slice(0, this.#length));
    } catch (thrown) {
      this.#failure = { thrown };
    }
    this.#guest.inSystem = inSystem;
    this.#length = 0;
  }
}

/**
 * Writes 64 bits, without the cost of a BigInt.
 * @param {DataView} data
 * @param {number} offset
 * @param {number} value
 */
function setNumber(data, offset, value) {
  data.setUint32(offset, value >>> 0, true);
  data.setUint32(offset + 4, value / 2 ** 32, true);
}

function engineFrames() {
  const limit = Reflect.get(Error, "stackTraceLimit");
  Reflect.set(Error, "stackTraceLimit", MAX_ENGINE_FRAMES);
  const { stack } = new Error();
  Reflect.set(Error, "stackTraceLimit", limit);
  const numbers = [];
  for (let frame; (frame = WASM_FRAME.exec(String(stack))); ) numbers.push(Number(frame[1]), Number(frame[2] ?? 0));
  return toBytes(Uint32Array.from(numbers.slice(0, 2 * MAX_ENGINE_FRAMES)));
}
