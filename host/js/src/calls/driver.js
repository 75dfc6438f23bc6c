// Runs a guest's goroutines in slices, and sees its pending calls to their end.
//
// A pending call stays here until its goroutine has ended, even when nobody waits for it any more:
// until then the guest may use its arguments.

import { Cancel, Mode, State } from "../abi.js";
import { EndedError, TimeoutError } from "../errors.js";
import { sliceNanoseconds } from "../guest/port.js";
import { Alarm } from "../loop/alarms.js";
import { Waits } from "./imports.js";
import { GRACE_MILLISECONDS } from "./watchdog.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Port } from "../guest/port.js" */
/** @import { Loop } from "../loop/loop.js" */
/** @import { Call } from "./call.js" */

export class Driver {
  isInSlice = false;
  /** @type {((failure: Error) => void) | undefined} is told of an end that fails nobody's call */
  onUnreported;

  #hasReported = false;
  #guest;
  #loop;
  /** @type {Map<bigint, Call>} by goroutine */
  #pending = new Map();
  /** @type {Map<Call, boolean>} calls yet to be ended, and whether their import has stopped */
  #cancelling = new Map();
  #hasCancelled = false;
  #isScheduled = false;
  #deferrals = 0;
  #alarm = new Alarm(() => this.soon());

  /**
   * @param {Guest} guest
   * @param {Loop} loop
   */
  constructor(guest, loop) {
    this.#guest = guest;
    this.#loop = loop;
    this.waits = new Waits(guest, (goroutine) => this.tell("wake", goroutine));
    guest.onEnd((failure) => {
      loop.setAlarm(this.#alarm, Infinity);
      for (const { waiter } of this.#pending.values()) {
        this.#hasReported ||= waiter !== undefined;
        waiter?.reject(failure);
      }
      this.#pending.clear();
      this.#cancelling.clear();
    });
  }

  /** Has a slice run in a later tick. */
  soon() {
    if (this.#isScheduled || this.#guest.port === undefined) return;
    this.#isScheduled = true;
    this.#loop.schedule(this.#slice);
  }

  /**
   * Between calls, gives the guest news that may wake a goroutine.
   * @param {string} name one of the protocol's functions
   * @param {...bigint} args
   */
  tell(name, ...args) {
    if (this.#guest.failure !== undefined) return;
    this.#contain(() => this.#guest.runtime(name, ...args));
    this.soon();
  }

  /**
   * Runs no slice until `promise` has settled.
   * @param {Promise<unknown>} promise one that does not reject
   */
  deferUntil(promise) {
    this.#deferrals++;
    promise.then(() => --this.#deferrals === 0 && this.soon());
  }

  /** @param {Call} call one that has come back without results, and whose goroutine is set */
  adopt(call) {
    this.#pending.set(call.goroutine, call);
  }

  /** The calls that the guest should be working on, or ending. */
  *unfinished() {
    for (const call of this.#pending.values())
      if (!this.waits.isStopping(call.goroutine)) yield call;
  }

  /**
   * Ends a pending call's goroutine, as soon as the guest allows.
   * @param {Call} call
   * @param {boolean} [importStopped]
   */
  cancel(call, importStopped = false) {
    if (this.#pending.get(call.goroutine) !== call) return;
    this.#cancelling.set(call, importStopped);
    this.#hasCancelled = true;
    this.soon();
    // At once if possible, so that it takes nothing from a channel that is meant for another call.
    if (this.#guest.depth === 0) this.#contain(() => this.#askToEnd(call, importStopped));
  }

  /**
   * @param {Call} call
   * @param {boolean} importStopped
   */
  #askToEnd(call, importStopped) {
    const answer = this.#guest.runtime("cancel", call.goroutine, Number(importStopped));
    if (answer === Cancel.LATER) return;
    this.#cancelling.delete(call);
    if (answer === Cancel.ENDING) this.soon();
    else if (!importStopped) this.waits.stop(call.goroutine, () => this.cancel(call, true));
  }

  #askAllToEnd() {
    if (this.#cancelling.size === 0) return;
    for (const [call, importStopped] of this.#cancelling) this.#askToEnd(call, importStopped);
  }

  /** @param {() => void} work has no caller to throw to, so an error ends the guest */
  #contain(work) {
    try {
      work();
    } catch (error) {
      const failure = this.#guest.end(/** @type {Error} */ (error));
      if (!this.#hasReported) this.onUnreported?.(failure);
      this.#hasReported = true;
    }
  }

  #slice = () => {
    this.#isScheduled = false;
    if (this.#deferrals === 0) this.runSlice();
  };

  runSlice() {
    const { port, failure } = this.#guest;
    if (port === undefined || failure !== undefined) return;
    this.isInSlice = true;
    this.#contain(() => {
      this.#askAllToEnd();
      this.#run(port);
      this.#askAllToEnd();
    });
    this.isInSlice = false;
  }

  /** @param {Port} port */
  #run(port) {
    const loop = this.#loop;
    let left = loop.remaining();
    do {
      const state = this.#guest.runtime("run", BigInt(sliceNanoseconds(left)));
      if (state === State.RUNNABLE) {
        if (this.#hasCancelled) this.#charge(this.#pending.get(port.goroutine), Math.max(left, 0));
        break;
      }
      if (state !== State.RETURNED && state !== State.ENDED) {
        const sleep = state === State.IDLE ? Infinity : port.millisecondsToTimer;
        if (sleep === 0) break;
        return loop.setAlarm(this.#alarm, loop.clock.now() + sleep);
      }
      this.#finish(port, state);
      // The last call's caller need not wait for the rest of the slice.
    } while (this.#pending.size > 0 && (left = loop.remaining()) > 0);
    this.soon();
  }

  /**
   * A slice counts against the call that was running at its end. One that computes on and on past
   * its time limit, where it cannot be cancelled, can only be ended with the guest.
   * @param {Call | undefined} call
   * @param {number} milliseconds
   */
  #charge(call, milliseconds) {
    if (call === undefined || call.waiter || this.#loop.clock.now() < call.limit) return;
    if ((call.overrun += milliseconds) > GRACE_MILLISECONDS)
      throw new TimeoutError(`${call.entry.name} timed out, and runs on where it cannot be cancelled`);
  }

  /**
   * @param {Port} port
   * @param {number} state
   */
  #finish(port, state) {
    const { goroutine } = port;
    const call = this.#pending.get(goroutine);
    if (call === undefined) return;
    let result;
    if (state === State.RETURNED) {
      port.prepare(Mode.RESULTS, Infinity);
      result = this.#guest.enter(call.entry, call.args);
      port.prepare(Mode.SYNC, Infinity);
    }
    this.#pending.delete(goroutine);
    this.#cancelling.delete(call);
    this.waits.forget(goroutine);
    try {
      if (state === State.ENDED) call.waiter?.reject(endedError(call));
      else call.waiter?.resolve(call.lift(result));
    } catch (error) {
      call.waiter?.reject(error);
    }
    call.release();
  }
}

/** @param {Call} call */
export function endedError(call) {
  return new EndedError(`${call.entry.name} exited its goroutine without a result`);
}
