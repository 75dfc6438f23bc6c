// The boundary of an instance. Every call into the guest goes through `enter`, and every call out
// of it through a function that `guard` made.
//
// An exception that crosses guest frames leaves the runtime half way through something. So the
// first one becomes the `failure`, after which nothing enters, and no import returns to the guest.

import { RUNTIME_PREFIX, State } from "../abi.js";
import { ClosedError, CowrtError, ImportError, MemoryError, PoisonedError, needsRuntime } from "../errors.js";
import { Type } from "../signatures.js";
import { Barrier } from "./barrier.js";
import { exitError, importError, panicError, trapError } from "./failure.js";
import { Memory } from "./memory.js";
import { Port } from "./port.js";
import { UNKNOWN } from "./values.js";

/** A guest does not say when it recovers, so only this many causes are kept for the case that it does not. */
const FAILURES_KEPT = 64;

/**
 * An exported function.
 * @typedef {object} Entry
 * @property {string} name
 * @property {readonly number[]} params their types
 * @property {number} numbers how many there are if each takes a number, as most do, and otherwise -1
 * @property {Function} run
 * @property {boolean} runsProgram
 * @property {boolean} collects
 */

/**
 * Spelt out, the usual calls cost half as much as a spread.
 * @param {Function} run
 * @param {readonly unknown[]} args
 */
function apply(run, args) {
  switch (args.length) {
    case 0:
      return run();
    case 1:
      return run(args[0]);
    case 2:
      return run(args[0], args[1]);
    case 3:
      return run(args[0], args[1], args[2]);
    case 4:
      return run(args[0], args[1], args[2], args[3]);
    default:
      return run(...args);
  }
}

export class Guest {
  barrier = new Barrier(this);
  /** For the package's own use, which stores no pointer. */
  memory = new Memory(() => this.#buffer());
  /** The same memory, for the user. */
  userMemory = new Memory(() => this.#buffer(), this.barrier);
  /** @type {Port | undefined} none if the module has no scheduler */
  port;
  /** @type {Map<string, Entry>} the program's own functions */
  exports = new Map();
  /** @type {Map<string, WebAssembly.ExportValue>} its memory, tables and globals */
  values = new Map();
  /** @type {Error | undefined} why the guest has ended */
  failure;
  /** How many calls into the guest are on the stack. */
  depth = 0;
  /** How many have begun with none below them. */
  visits = 0;
  /** Whether a system import is running, from which the guest must not be entered. */
  inSystem = false;
  /** @type {import("./log.js").LogWriter | undefined} */
  log;
  /** @type {Function | undefined} the export by which it is asked for a log */
  observe;

  /** @type {Map<string, Entry>} the protocol's functions */
  #runtime = new Map();
  /** @type {WebAssembly.Memory | undefined} */
  #wasmMemory;
  #is64 = false;
  #isClosed = false;
  #isTraced = false;
  /** @type {string | undefined} the last import to return since the guest was entered */
  #lastImport;
  /** @type {((failure: Error) => void)[]} */
  #listeners = [];
  /** @type {{ goroutine: bigint, name: string, thrown: unknown }[]} the last failures of imports, latest first */
  #raised = [];
  /** @type {Error | undefined} the panic of a Rust guest, which is on its way to a trap */
  #panic;

  /** @param {import("../signatures.js").Signatures | undefined} signatures */
  constructor(signatures) {
    this.signatures = signatures;
  }

  /**
   * Takes the instance over.
   * @param {WebAssembly.Instance} instance
   * @param {WebAssembly.Memory | undefined} importedMemory
   */
  attach({ exports }, importedMemory) {
    this.#wasmMemory =
      exports.memory instanceof WebAssembly.Memory ? exports.memory : importedMemory;
    for (const [name, run] of Object.entries(exports)) {
      if (typeof run !== "function") {
        this.values.set(name, run);
        continue;
      }
      const runsProgram = !name.startsWith(RUNTIME_PREFIX) || name === `${RUNTIME_PREFIX}run`;
      const collects = runsProgram || name === `${RUNTIME_PREFIX}buffer`;
      const params = this.signatures?.exports.get(name)?.params ?? Array(run.length).fill(UNKNOWN);
      const numbers = params.includes(Type.I64) ? -1 : params.length;
      const entry = { name, params, numbers, run, runsProgram, collects };
      if (name.startsWith(RUNTIME_PREFIX))
        this.#runtime.set(name.slice(RUNTIME_PREFIX.length), entry);
      else this.exports.set(name, entry);
    }
    const observe = this.#runtime.get("observe")?.run;
    if (observe) {
      this.observe = (/** @type {unknown[]} */ ...args) => {
        // A snapshot collects first.
        if (this.barrier.isDue && this.failure === undefined) this.barrier.flush(false);
        return observe(...args);
      };
    }
    if (!this.offers("attach")) return;
    const address = this.runtime("attach");
    this.#is64 = typeof address === "bigint";
    this.port = new Port(this.memory, address);
    if (importedMemory === undefined && this.offers("report_writes")) this.barrier.promise();
  }

  #buffer() {
    if (this.#wasmMemory) return this.#wasmMemory.buffer;
    throw new MemoryError("the module exports no memory, or is still in its start function");
  }

  /** The type of an address or a length. */
  get wordType() {
    return this.#is64 ? Type.I64 : Type.I32;
  }

  /**
   * An address or a length as the guest takes it.
   * @param {number} value
   */
  word(value) {
    return this.#is64 ? BigInt(value) : value;
  }

  /**
   * Whether the guest has one of the protocol's functions.
   * @param {string} name without its prefix
   */
  offers(name) {
    return this.#runtime.has(name);
  }

  /**
   * Calls one of the protocol's functions.
   * @param {string} name without its prefix
   * @param {...(number | bigint)} args
   */
  runtime(name, ...args) {
    const entry = this.#runtime.get(name);
    if (entry === undefined) throw new CowrtError(needsRuntime(RUNTIME_PREFIX + name));
    return this.enter(entry, args);
  }

  /**
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @returns {any}
   */
  enter(entry, args) {
    if (this.failure !== undefined || this.inSystem) throw this.refusal();
    if (this.barrier.isDue && entry.collects) this.barrier.flush(entry.runsProgram);
    if (this.depth++ === 0) this.visits++;
    this.#lastImport = undefined;
    let result;
    try {
      result = apply(entry.run, args);
    } catch (thrown) {
      this.depth--;
      throw this.#caught(entry, thrown);
    }
    this.depth--;
    // A guest with exceptions of its own may have caught ours.
    if (this.failure !== undefined) throw this.failure;
    return result;
  }

  /** Why the guest cannot be entered. */
  refusal() {
    const cause = this.failure;
    if (cause === undefined)
      return new CowrtError("the guest cannot be entered while it writes its output");
    if (this.#isClosed) return new ClosedError("the guest is closed");
    return new PoisonedError(`the guest is poisoned: ${cause.message}`, { cause });
  }

  /**
   * @param {Entry} entry
   * @param {unknown} thrown
   */
  #caught(entry, thrown) {
    if (
      this.failure === undefined &&
      (thrown instanceof TypeError || thrown instanceof SyntaxError)
    ) {
      // The engine could not convert a value: an argument, before anything ran, or a result.
      if (this.#lastImport === undefined) return new TypeError(`${entry.name}: ${thrown.message}`);
      this.end(importError(this.#lastImport, thrown));
    }
    // The write that announces a panic may have gone to an import of the user's.
    this.notePanic();
    const failure = this.failure ?? this.end(this.#panic ?? this.#unrecovered() ?? trapError(thrown));
    if (!this.#isTraced) this.#addSavedFrames(failure);
    return failure;
  }

  /**
   * Has the goroutine that called an import panic, if it has a deferred call.
   * @param {string} name the import's
   * @param {unknown} thrown
   * @returns {boolean} whether it will, once the import has returned
   */
  raise(name, thrown) {
    if (this.failure !== undefined || !this.offers("fail")) return false;
    const goroutine = this.runtime("fail");
    if (goroutine === 0n) return false;
    this.#raised = [{ goroutine, name, thrown }, ...this.#raised.slice(0, FAILURES_KEPT - 1)];
    return true;
  }

  /** Is called at an empty write, which a Rust guest makes while the cause of its panic is on the stack. */
  notePanic() {
    if (this.port?.state === State.PANICKED) this.#panic ??= panicError(this.port.takeMessage());
  }

  /** The failure of an import, if the guest has trapped because nothing recovered from that. */
  #unrecovered() {
    if (this.port?.takeState() !== State.FAILED) return undefined;
    const { goroutine } = this.port;
    const raised = this.#raised.find((each) => each.goroutine === goroutine);
    const error = raised ? importError(raised.name, raised.thrown) : new ImportError("an import failed");
    // All of the goroutine's frames are saved, and are added later.
    return Object.assign(error, { guestStack: [] });
  }

  /**
   * The engine knows only the frames entered since the goroutine was last resumed.
   * @param {Error} failure
   */
  #addSavedFrames(failure) {
    this.#isTraced = true;
    const hasExited = "status" in failure && failure !== this.#panic;
    if (!(failure instanceof CowrtError) || hasExited || this.port === undefined) return;
    try {
      this.#runtime.get("backtrace")?.run();
      failure.guestStack.push(...this.port.takeMessage());
    } catch {
      // The guest is too damaged to say more.
    }
  }

  /**
   * Makes `body` fit to be imported.
   * @param {string} name
   * @param {(args: any[], name: string) => unknown} body
   * @param {boolean} isSystem whether it belongs to WASI or `cowrt_host`
   */
  guard(name, body, isSystem) {
    return (/** @type {unknown[]} */ ...args) => {
      if (this.failure !== undefined) throw this.failure;
      let result;
      this.inSystem = isSystem;
      try {
        result = body(args, name);
        if (this.barrier.isDue && !isSystem) this.barrier.flush(true);
      } catch (thrown) {
        if (this.failure === undefined) this.end(importError(name, thrown));
      }
      this.inSystem = false;
      if (this.failure !== undefined) throw this.failure;
      this.#lastImport = name;
      return result;
    };
  }

  /** @param {(failure: Error) => void} listener called once, when the guest ends */
  onEnd(listener) {
    this.#listeners.push(listener);
  }

  /**
   * @param {Error} failure
   * @returns {Error} the first one
   */
  end(failure) {
    if (this.failure === undefined) {
      this.failure = failure;
      for (const listener of this.#listeners.splice(0)) listener(failure);
    }
    return this.failure;
  }

  /** @param {number} status */
  exit(status) {
    this.end(exitError(status, this.port?.takeMessage() ?? []));
  }

  /** @param {unknown} [reason] what pending calls fail with, if it is an error */
  close(reason) {
    this.#isClosed ||= this.failure === undefined;
    this.end(
      reason instanceof Error ? reason : new ClosedError("the guest was closed", { cause: reason }),
    );
  }
}
