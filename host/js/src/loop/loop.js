// Shares the thread between all guests and the host's event loop.
//
// A *tick* is one task of that event loop, which no timer delays. At most one is ever requested,
// and it does one job. From the first time that a guest runs until the next tick, all guests
// together have one slice, however many calls and microtasks they spread it over. All deadlines
// share one host timer. With no job and no deadline nothing is pending, so Node can end.

import { Alarms } from "./alarms.js";

/** @import { Clock } from "../options.js" */
/** @import { Platform } from "../platform/platform.js" */
/** @import { Alarm } from "./alarms.js" */

/**
 * A tick of the event loop finds the processor's caches cold, and takes about 0.1 ms: 2% of this.
 * It still leaves room, within half a frame at 60 Hz, for a slice to overrun by a collection.
 */
const SLICE_MILLISECONDS = 5;

/** The most of it that guests get outside a tick, since the next may come before the host's task. */
const OUTSIDE_MILLISECONDS = 1;

/** Hosts take a longer delay for none at all. */
const LONGEST_DELAY = 2 ** 31 - 1;

/** A request that waits looks this often for work that another has made. */
const LOOK_MILLISECONDS = 5;

/** @type {WeakMap<Clock, Loop>} */
const loops = new WeakMap();

export class Loop {
  #defer;
  #hasRequests;
  #sliceMilliseconds;
  /** @type {Set<() => void>} in the order of their ticks */
  #jobs = new Set();
  #isRequested = false;
  #isInTick = false;
  #sliceEnd = Infinity;
  #alarms = new Alarms();
  /** @type {unknown} */
  #timer;
  #timerDeadline = Infinity;

  /**
   * @param {Clock} clock
   * @param {Platform} platform
   */
  constructor(clock, platform) {
    this.clock = clock;
    this.#hasRequests = platform.hasRequests === true;
    this.#sliceMilliseconds = platform.sliceMilliseconds ?? SLICE_MILLISECONDS;
    this.#defer = platform.deferrer(() => this.#tick());
  }

  /**
   * The one loop of all guests on a clock.
   * @param {Clock} clock
   * @param {Platform} platform
   */
  static of(clock, platform) {
    const loop = loops.get(clock) ?? new Loop(clock, platform);
    loops.set(clock, loop);
    return loop;
  }

  /** The milliseconds that guests may still run before the next tick; negative if they overran. */
  remaining() {
    const now = this.clock.now();
    const most = this.#isInTick ? this.#sliceMilliseconds : OUTSIDE_MILLISECONDS;
    this.#sliceEnd = Math.min(this.#sliceEnd, now + most);
    this.#request();
    return this.#sliceEnd - now;
  }

  /** @param {() => void} job gets a tick, unless it already waits for one */
  schedule(job) {
    this.#jobs.add(job);
    this.#request();
  }

  /**
   * Where tasks belong to requests, has the current one run the loop until `promise` has settled.
   * @template T
   * @param {Promise<T>} promise
   * @returns {Promise<T>}
   */
  attend(promise) {
    if (!this.#hasRequests) return promise;
    /** @type {(() => T) | undefined} */
    let outcome;
    promise.then(
      (value) => (outcome = () => value),
      (reason) => (outcome = () => { throw reason; }),
    );
    // The caller gets a promise of its own request's, whichever settles the other.
    return (async () => {
      for (await undefined; outcome === undefined;) {
        const due = this.#jobs.size > 0 ? 0 : (this.#alarms.first?.deadline ?? Infinity) - this.clock.now();
        const delay = Math.min(Math.max(Math.ceil(due), 0), LOOK_MILLISECONDS);
        await new Promise((resolve) => this.clock.setTimeout(() => resolve(this.#tick()), delay));
      }
      return outcome();
    })();
  }

  #request() {
    if (this.#isRequested) return;
    this.#isRequested = true;
    this.#defer();
  }

  #tick() {
    this.#isRequested = false;
    this.#sliceEnd = Infinity;
    // While guests keep the loop busy, deadlines do not depend on a timer that may be throttled.
    if (this.#alarms.first) this.#fire();
    const job = this.#jobs.values().next().value;
    if (job === undefined) return;
    this.#jobs.delete(job);
    if (this.#jobs.size > 0) this.#request();
    this.#isInTick = true;
    job();
    this.#isInTick = false;
  }

  /**
   * @param {Alarm} alarm
   * @param {number} deadline infinite to remove it
   */
  setAlarm(alarm, deadline) {
    if (alarm.deadline === deadline) return;
    this.#alarms.set(alarm, deadline);
    this.#arm();
  }

  #fire() {
    const now = this.clock.now();
    for (let alarm; (alarm = this.#alarms.first) && alarm.deadline <= now;) {
      this.#alarms.set(alarm, Infinity);
      alarm.fire();
    }
    this.#arm();
  }

  /** A timer that is too early stays: it fires nothing, and arms the next. */
  #arm() {
    if (this.#hasRequests) return;
    const deadline = this.#alarms.first?.deadline ?? Infinity;
    if (deadline !== Infinity && deadline >= this.#timerDeadline) return;
    if (this.#timerDeadline !== Infinity) this.clock.clearTimeout(this.#timer);
    this.#timerDeadline = deadline;
    if (deadline === Infinity) return;
    const delay = Math.min(Math.max(Math.ceil(deadline - this.clock.now()), 0), LONGEST_DELAY);
    this.#timer = this.clock.setTimeout(() => {
      this.#timerDeadline = Infinity;
      this.#fire();
    }, delay);
  }
}
