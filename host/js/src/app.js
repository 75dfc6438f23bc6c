// A loaded guest, as users see it.

import { Mode } from "./abi.js";
import { CowrtError, ExitError, needsRuntime } from "./errors.js";
import { Handle, Loan } from "./guest/handle.js";
import { Log } from "./guest/log.js";
import { CALL_OPTIONS, LOG_OPTIONS, RUN_OPTIONS, checkOptions } from "./options.js";

/** @import { Calls } from "./calls/calls.js" */
/** @import { Driver } from "./calls/driver.js" */
/** @import { Guest } from "./guest/guest.js" */
/** @import { Word } from "./guest/memory.js" */
/** @import { AnyShape, CallOptions, Data, Shape } from "./options.js" */

/**
 * @template {Shape["exports"]} E
 * @typedef {{ [K in keyof E]: (...args: Parameters<E[K]>) => Promise<ReturnType<E[K]>> }} Promising
 */

/** @template {Shape} [G=AnyShape] */
export class App {
  /**
   * The guest's functions. Each call is a goroutine, which may block. Its other exports are here as
   * the engine gives them.
   * @type {Promising<G["exports"]> & { memory: WebAssembly.Memory }}
   */
  exports = Object.create(null);

  /**
   * The same functions, called synchronously. A call that would block throws.
   * @type {G["exports"]}
   */
  sync = Object.create(null);

  /**
   * Resolves when the guest has ended, with the error that says how. It never rejects.
   * @type {Promise<Error>}
   */
  closed;

  #guest;
  #driver;
  #calls;
  #readFile;
  #hasRun = false;

  /**
   * @param {{ guest: Guest, driver: Driver, calls: Calls }} parts
   * @param {(path: string) => Uint8Array | undefined} readFile
   */
  constructor({ guest, driver, calls }, readFile) {
    this.#guest = guest;
    this.#driver = driver;
    this.#calls = calls;
    this.#readFile = readFile;
    this.closed = new Promise((resolve) => guest.onEnd(resolve));
  }

  get memory() {
    return this.#guest.userMemory;
  }

  /**
   * Runs a command to its end. A signal or a time limit closes it.
   * @param {Omit<CallOptions, "returns">} [options]
   * @returns {Promise<number>} its exit status, which is 2 after a fatal condition
   */
  async run(options = {}) {
    checkOptions(options, RUN_OPTIONS);
    const guest = this.#guest;
    const start = guest.exports.get("_start");
    if (start === undefined)
      throw new TypeError("the module has no _start: call a reactor through its exports");
    if (this.#hasRun) throw new TypeError("a command runs only once: load it again");
    options.signal?.throwIfAborted();
    this.#hasRun = true;
    try {
      await this.#calls.async(start, [], { ...options, returns: () => guest.exit(0) }, Mode.MAIN);
      return 0;
    } catch (error) {
      if (error instanceof ExitError && error === guest.failure) return error.status;
      throw error;
    }
  }

  /**
   * As `exports[name](...args)`, with options.
   * @template {keyof G["exports"] & string} K
   * @param {K} name
   * @param {Readonly<Parameters<G["exports"][K]>>} [args]
   * @param {CallOptions} [options]
   * @returns {Promise<any>}
   */
  async call(name, args = /** @type {any} */ ([]), options = {}) {
    return this.#calls.async(this.#entry(name, args, options), args, options);
  }

  /**
   * As `sync[name](...args)`, with options.
   * @template {keyof G["exports"] & string} K
   * @param {K} name
   * @param {Readonly<Parameters<G["exports"][K]>>} [args]
   * @param {CallOptions} [options]
   * @returns {any}
   */
  callSync(name, args = /** @type {any} */ ([]), options = {}) {
    return this.#calls.sync(this.#entry(name, args, options), args, options);
  }

  /**
   * @param {string} name
   * @param {unknown} args
   * @param {CallOptions} options
   */
  #entry(name, args, options) {
    const entry = name in this.exports ? this.#guest.exports.get(name) : undefined;
    if (entry === undefined) throw new TypeError(`the module exports no function ${name}`);
    if (!Array.isArray(args)) throw new TypeError("the arguments must be an array");
    checkOptions(options, CALL_OPTIONS);
    return entry;
  }

  /**
   * Sends an event to the guest's channel `cowrt_events()`.
   * @param {number} kind 32 bits
   * @param {number | bigint} [value] 64 bits
   * @returns {boolean} false if the guest's queue is full, and the event was not sent
   */
  post(kind, value = 0n) {
    if (this.#guest.port === undefined) throw new CowrtError(needsRuntime("an event"));
    if (kind !== kind >>> 0)
      throw new TypeError("an event's kind must be an unsigned 32-bit integer");
    const bits = typeof value === "bigint" || Number.isInteger(value) ? BigInt(value) : undefined;
    if (bits === undefined || bits >= 2n ** 64n || bits < -(2n ** 63n)) {
      throw new TypeError("an event's value must be a 64-bit integer");
    }
    const isQueued = this.#guest.runtime("post", kind, bits) !== 0;
    this.#driver.soon();
    return isQueued;
  }

  /**
   * Keeps an object alive until the handle is disposed of. It must be alive now, as an import's
   * argument is, or what a synchronous call has just returned.
   * @param {Word} address
   */
  pin(address) {
    return new Handle(Loan.pin(this.#guest, address));
  }

  /**
   * Makes a buffer in the guest that lasts until the handle is disposed of. A NUL follows it.
   * @param {number | Data} contents or the length, for zeros
   */
  alloc(contents) {
    return new Handle(Loan.buffer(this.#guest, contents));
  }

  /**
   * A copy of a file among those that the guest was given or has written, if there is one.
   * @param {string} path
   */
  readFile(path) {
    return this.#readFile(path);
  }

  /**
   * Starts a log, of which `cowrt view` makes timelines, profiles and heap snapshots.
   * @param {import("./options.js").LogOptions} [options]
   */
  observe(options = {}) {
    checkOptions(options, LOG_OPTIONS);
    return new Log(this.#guest, options);
  }

  /** Ends the guest where it stands, and fails its pending calls. A second time does nothing. */
  close() {
    this.#guest.close();
  }

  [Symbol.dispose]() {
    this.close();
  }
}
