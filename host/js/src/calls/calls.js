// Starts calls of exports, and gives up on them when a signal or a time limit says so.

import { Mode, State } from "../abi.js";
import { onAbort } from "../abort.js";
import { TimeoutError, WouldBlockError } from "../errors.js";
import { Alarm } from "../loop/alarms.js";
import { Call, arePlain } from "./call.js";
import { endedError } from "./driver.js";
import { Watchdog } from "./watchdog.js";

/** @import { Entry, Guest } from "../guest/guest.js" */
/** @import { Loop } from "../loop/loop.js" */
/** @import { CallOptions } from "../options.js" */
/** @import { Driver } from "./driver.js" */

/** @param {Call} call */
const timeoutError = (call) => new TimeoutError(`${call.entry.name} timed out`);

export class Calls {
  #guest;
  #driver;
  #loop;
  #timeout;
  /** @type {Set<Call>} asynchronous calls that wait for a tick, oldest first */
  #queue = new Set();

  /**
   * @param {Guest} guest
   * @param {Driver} driver
   * @param {Loop} loop
   * @param {number} timeout the default one
   */
  constructor(guest, driver, loop, timeout) {
    this.#guest = guest;
    this.#driver = driver;
    this.#loop = loop;
    this.#timeout = timeout;
    this.watchdog = new Watchdog(guest, driver, loop.clock, timeout);
    guest.onEnd((failure) => {
      for (const call of this.#queue) call.waiter?.reject(failure);
      this.#queue.clear();
    });
  }

  /**
   * As `sync` without options. With numbers alone, it allocates nothing and reads no clock.
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   */
  quick(entry, args) {
    if (this.#timeout !== Infinity || !arePlain(entry, args)) return this.sync(entry, args, {});
    const guest = this.#guest;
    const result = guest.enter(entry, args);
    if (guest.port === undefined) return result;
    this.#driver.soon();
    const state = guest.port.takeState();
    if (state === State.RETURNED) return result;
    if (state === State.BUSY) return this.sync(entry, args, {});
    const call = new Call(guest, entry, args, Mode.SYNC, undefined);
    call.goroutine = guest.port.goroutine;
    throw this.#giveUp(call, state);
  }

  /**
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @param {CallOptions} options
   */
  sync(entry, args, options) {
    const call = this.#prepare(entry, args, Mode.SYNC, options);
    for (;;) {
      const { state, value } = this.#start(call, options.timeout ?? this.#timeout);
      if (state === State.RETURNED) return value;
      if (state !== State.BUSY) throw this.#giveUp(call, state);
      this.#makeWay(call);
    }
  }

  /**
   * Runs a slice of a guest that is too busy to begin the call.
   * @param {Call} call
   */
  #makeWay(call) {
    this.#driver.runSlice();
    if (call.limit > this.#loop.clock.now()) return;
    call.release();
    throw timeoutError(call);
  }

  /**
   * Ends a synchronous call that has not returned, and says why.
   * @param {Call} call
   * @param {number} state
   */
  #giveUp(call, state) {
    if (state === State.ENDED) return endedError(call);
    this.#driver.adopt(call);
    this.#driver.cancel(call);
    if (state === State.RUNNABLE) return timeoutError(call);
    return new WouldBlockError(`${call.entry.name} would block: call it asynchronously`);
  }

  /**
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @param {CallOptions} options
   * @param {number} [mode]
   * @returns {Promise<any>}
   */
  async(entry, args, options, mode = Mode.ASYNC) {
    const outcome = new Promise((resolve, reject) => {
      const call = this.#prepare(entry, args, mode, options);
      call.waiter = { resolve, reject };
      // From inside an import it would be nested, and hold up collection and preemption.
      const left = this.#guest.depth > 0 || this.#queue.size > 0 ? 0 : this.#loop.remaining();
      const waits = left <= 0 || !this.#startAsync(call, left);
      if (waits) {
        call.snapshot();
        this.#queue.add(call);
        this.#loop.schedule(this.#startQueued);
      }
      const isUnderWay = call.goroutine !== 0n || waits;
      if (isUnderWay && this.#guest.failure === undefined)
        this.#limit(call, options.signal, resolve, reject);
    });
    return this.#loop.attend(outcome);
  }

  /**
   * As `async` without options, but the call has begun when this returns, as a synchronous one would have.
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @param {number} [milliseconds] how long it may run at first; by default, what is left of the time slice
   * @returns {Promise<any>}
   */
  begin(entry, args, milliseconds) {
    const outcome = new Promise((resolve, reject) => {
      const call = this.#prepare(entry, args, Mode.ASYNC, {});
      call.waiter = { resolve, reject };
      while (!this.#startAsync(call, milliseconds ?? this.#loop.remaining())) this.#makeWay(call);
      if (call.goroutine !== 0n && this.#guest.failure === undefined) this.#limit(call, undefined, resolve, reject);
    });
    return this.#loop.attend(outcome);
  }

  /**
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @param {number} mode
   * @param {CallOptions} options
   */
  #prepare(entry, args, mode, { returns, signal, timeout = this.#timeout }) {
    if (this.#guest.failure !== undefined) throw this.#guest.refusal();
    signal?.throwIfAborted();
    const call = new Call(this.#guest, entry, args, mode, returns);
    if (timeout !== Infinity) call.limit = call.deadline = this.#loop.clock.now() + timeout;
    return call;
  }

  #startQueued = () => {
    for (const call of this.#queue) {
      const left = this.#loop.remaining();
      this.#queue.delete(call);
      const isTaken = this.#startAsync(call, left);
      if (!isTaken) this.#queue = new Set([call, ...this.#queue]);
      if (left <= 0 || !isTaken) break;
    }
    if (this.#queue.size > 0) this.#loop.schedule(this.#startQueued);
  };

  /**
   * @param {Call} call
   * @param {number} milliseconds
   * @returns {boolean} false if the guest is busy, and needs a slice first
   */
  #startAsync(call, milliseconds) {
    try {
      const { state, value } = this.#start(call, milliseconds);
      if (state === State.BUSY) return false;
      if (state === State.RETURNED) call.waiter?.resolve(value);
      else if (state === State.ENDED) call.waiter?.reject(endedError(call));
      else this.#driver.adopt(call);
      // It was queued, and one of its own imports has just aborted it.
      if (call.waiter === undefined) this.#driver.cancel(call);
    } catch (error) {
      call.waiter?.reject(error);
    }
    return true;
  }

  /**
   * @param {Call} call
   * @param {number} milliseconds how long it may run before it counts as pending
   */
  #start(call, milliseconds) {
    const guest = this.#guest;
    const { port } = guest;
    let isPending = false;
    try {
      call.lower();
      let result;
      port?.prepare(call.mode, milliseconds);
      this.watchdog.starting.push(call);
      try {
        result = guest.enter(call.entry, call.args);
      } finally {
        this.watchdog.starting.pop();
        port?.prepare(Mode.SYNC, Infinity);
      }
      this.#driver.soon();
      const state = guest.port?.takeState() ?? State.RETURNED;
      if (state === State.RETURNED) return { state, value: call.lift(result) };
      isPending = state !== State.ENDED;
      if (isPending && state !== State.BUSY) call.goroutine = guest.port?.goroutine ?? 0n;
      return { state, value: undefined };
    } finally {
      if (!isPending) call.release();
    }
  }

  /**
   * Holds a call that is under way to its signal and its deadline.
   * @param {Call} call
   * @param {AbortSignal | undefined} signal
   * @param {(value: unknown) => void} resolve
   * @param {(reason: unknown) => void} reject
   */
  #limit(call, signal, resolve, reject) {
    if (signal === undefined && call.deadline === Infinity) return;
    const alarm = new Alarm(() => this.#abandon(call, timeoutError(call)));
    const abort = () => this.#abandon(call, signal?.reason);
    const stopListening = signal && onAbort(signal, abort);
    /** @param {(outcome: unknown) => void} settle */
    const disarming = (settle) => (/** @type {unknown} */ outcome) => {
      this.#loop.setAlarm(alarm, Infinity);
      stopListening?.();
      settle(outcome);
    };
    call.waiter = { resolve: disarming(resolve), reject: disarming(reject) };
    this.#loop.setAlarm(alarm, call.deadline);
    // One of its own imports may have aborted it.
    if (signal?.aborted) abort();
  }

  /**
   * @param {Call} call
   * @param {unknown} reason
   */
  #abandon(call, reason) {
    call.waiter?.reject(reason);
    call.waiter = undefined;
    call.deadline = this.#loop.clock.now();
    if (call.mode === Mode.MAIN) this.#guest.close(reason);
    else if (this.#queue.delete(call)) call.release();
    else this.#driver.cancel(call);
  }
}
