// The user's imports, and the goroutines that wait for their promises.

import { CowrtError, needsRuntime } from "../errors.js";
import { Handle, Loan, loanFor } from "../guest/handle.js";
import { snapshot } from "../guest/memory.js";
import { checkAddress, describe, fits } from "../guest/values.js";

/** @import { App } from "../app.js" */
/** @import { Guest } from "../guest/guest.js" */
/** @import { Data, Import } from "../options.js" */

/** The engine turns this into a zero of any type of number, where 0 and 0n each fail for some. */
const ANY_RESULT = false;

/** @typedef {readonly number[]} Results The types of an import's. */

/** @param {Results} results */
const anyResults = (results) => (results.length > 1 ? results.map(() => ANY_RESULT) : ANY_RESULT);

/**
 * @param {any} value
 * @returns {value is PromiseLike<unknown>}
 */
export function isThenable(value) {
  return typeof value === "object" && typeof value?.then === "function";
}

/**
 * Converts those of an import's results that the engine cannot have as they are.
 * @param {unknown} value what it gives
 * @param {Results} results
 * @param {(result: unknown, index: number) => unknown} convert
 */
function mapResults(value, results, convert) {
  if (results.length <= 1) return results.length === 0 || fits(results[0], value) ? value : convert(value, 0);
  if (!Array.isArray(value) || value.length !== results.length)
    throw new TypeError(`its result must be an array of ${results.length}, and is ${describe(value)}`);
  return results.map((type, index) => (fits(type, value[index]) ? value[index] : convert(value[index], index)));
}

/**
 * @param {unknown} value what a promise has resolved to
 * @param {Results} results
 * @returns {() => unknown} gives it as it is now
 */
function keep(value, results) {
  try {
    const kept = mapResults(value, results, snapshot);
    return () => kept;
  } catch (error) {
    return throwing(error);
  }
}

/** @param {unknown} reason */
const throwing = (reason) => () => {
  throw reason;
};

/** One call of an import. */
class Wait {
  /** @type {AbortController | undefined} made when it is first needed, which in a worklet it cannot be */
  #controller;
  /** @type {(() => unknown) | undefined} returns or throws as the settled promise did */
  outcome;
  /** @type {(() => void) | undefined} replaces the wake, if the goroutine is being cancelled */
  onStopped;
  /** @type {[reason?: unknown] | undefined} */
  #aborted;

  get signal() {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(...this.#aborted);
    return this.#controller.signal;
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    this.#aborted ??= [reason];
    this.#controller?.abort(reason);
  }
}

/** What an import gets as `this`. */
export class Caller {
  #app;
  #wait;

  /**
   * @param {App} app
   * @param {{ signal: AbortSignal }} wait
   */
  constructor(app, wait) {
    this.#app = app;
    this.#wait = wait;
  }

  /** The guest that called, even while `load` has not returned it yet. */
  get app() {
    return this.#app;
  }

  get memory() {
    return this.#app.memory;
  }

  /** Aborts once the guest no longer waits for this call's promise. */
  get signal() {
    return this.#wait.signal;
  }
}

export class Waits {
  #guest;
  #wake;
  /** @type {Map<bigint, Wait>} by goroutine */
  #waits = new Map();

  /**
   * @param {Guest} guest
   * @param {(goroutine: bigint) => void} wake
   */
  constructor(guest, wake) {
    this.#guest = guest;
    this.#wake = wake;
    guest.onEnd((failure) => {
      for (const wait of this.#waits.values()) if (!wait.outcome) wait.abort(failure);
      this.#waits.clear();
    });
  }

  /**
   * @param {App} app
   * @param {Import} body
   * @param {boolean} isSystem whether it replaces a system call, which cannot wait
   * @param {Results} results
   * @returns {(args: unknown[], name: string) => unknown} what the guest calls in its place
   */
  adapt(app, body, isSystem, results) {
    const guest = this.#guest;
    const takesNumber = results.length <= 1 && fits(results[0], 0);
    /** @type {(value: unknown, name: string) => unknown} */
    const lower = (value, name) => mapResults(value, results, (each, index) => this.#lower(each, name, results, index));
    /** @type {(args: unknown[], name: string) => unknown} */
    const call = (args, name) => {
      if (guest.port?.takeResuming()) return lower(this.#resume(guest.port.goroutine), name);
      const wait = new Wait();
      const result = body.apply(new Caller(app, wait), args);
      if (typeof result === "number" && takesNumber) return result;
      if (isSystem && (typeof result === "object" || typeof result === "string"))
        throw new TypeError("a system call must give a number, at once");
      return isThenable(result) ? this.#park(wait, result, results) : lower(result, name);
    };
    if (isSystem) return call;
    return (args, name) => {
      try {
        return call(args, name);
      } catch (thrown) {
        if (!guest.raise(name, thrown)) throw thrown;
        return anyResults(results);
      }
    };
  }

  /**
   * @param {unknown} result
   * @param {string} name the import's
   * @param {Results} results
   * @param {number} index
   */
  #lower(result, name, results, index) {
    const guest = this.#guest;
    checkAddress(results[index], guest.wordType, result, () => (results.length > 1 ? `its result ${index + 1}` : "its result"));
    if (result instanceof Handle) return guest.word(loanFor(guest, result).address);
    /** @type {number | bigint | undefined} */
    let address;
    // If the type is unknown, so is whether there is a result. The engine converts this only if so. A copy
    // for an import that has none, such as `() => (log += line)`, would never be freed.
    return { valueOf: guest.guard(name, () => (address ??= this.#give(/** @type {Data} */ (result))), false) };
  }

  /** @param {Data} data */
  #give(data) {
    const guest = this.#guest;
    const address = guest.word(Loan.buffer(guest, data).address);
    guest.runtime("unpin", address);
    return address;
  }

  /**
   * @param {Wait} wait
   * @param {PromiseLike<unknown>} promise
   * @param {Results} results
   */
  #park(wait, promise, results) {
    const guest = this.#guest;
    let goroutine = 0n;
    /** @param {() => unknown} outcome */
    const settle = (outcome) => {
      wait.outcome = outcome;
      if (guest.failure !== undefined) return;
      if (wait.onStopped) wait.onStopped();
      else this.#wake(goroutine);
    };
    // A rejection is thrown where the goroutine resumes, so that the error has its stack.
    Promise.resolve(promise).then(
      (value) => settle(keep(value, results)),
      (reason) => settle(throwing(reason)),
    );
    if (guest.port === undefined)
      throw new CowrtError(needsRuntime("it returned a promise; waiting"));
    goroutine = guest.runtime("park");
    if (goroutine === 0n) throw new CowrtError("it returned a promise, and no goroutine is running");
    this.#waits.set(goroutine, wait);
    return anyResults(results);
  }

  /** @param {bigint} goroutine */
  #resume(goroutine) {
    const outcome = this.#waits.get(goroutine)?.outcome;
    if (outcome === undefined)
      throw new CowrtError("the guest asked for results that it was not woken for");
    this.#waits.delete(goroutine);
    return outcome();
  }

  /**
   * Asks the import that `goroutine` waits for to stop. Nothing can force it to, and until its
   * promise settles it may write to what its arguments point at.
   * @param {bigint} goroutine
   * @param {() => void} onStopped
   */
  stop(goroutine, onStopped) {
    const wait = this.#waits.get(goroutine);
    if (wait === undefined || wait.outcome) return onStopped();
    wait.onStopped = onStopped;
    wait.abort();
  }

  /** @param {bigint} goroutine */
  isStopping(goroutine) {
    return this.#waits.get(goroutine)?.onStopped !== undefined;
  }

  /** @param {bigint} goroutine one that has ended, perhaps without fetching its results */
  forget(goroutine) {
    this.#waits.delete(goroutine);
  }
}
