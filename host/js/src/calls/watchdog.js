// Stops a guest that overruns a time limit where its slice cannot end: in a no-preempt region or
// under a nested call. It still reads the clock there, and that import can fail.
//
// This poisons the guest, so it first gets a second to come out by itself. That is counted in
// separate looks, since one leap of the clock may be a debugger, a slow import or a frozen tab.

import { TimeoutError } from "../errors.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Clock } from "../options.js" */
/** @import { Call } from "./call.js" */
/** @import { Driver } from "./driver.js" */

export const LOOK_MILLISECONDS = 100;
const LOOKS_OF_GRACE = 10;
export const GRACE_MILLISECONDS = LOOKS_OF_GRACE * LOOK_MILLISECONDS;

export class Watchdog {
  /** @type {Call[]} the calls whose exports are on the stack */
  starting = [];

  #guest;
  #driver;
  #clock;
  #timeout;
  #visit = 0;
  /** When the guest first read the clock in that visit. */
  #since = 0;
  #lastLook = 0;
  #overdueLooks = 0;

  /**
   * @param {Guest} guest
   * @param {Driver} driver
   * @param {Clock} clock
   * @param {number} timeout the default one, which also limits a slice
   */
  constructor(guest, driver, clock, timeout) {
    this.#guest = guest;
    this.#driver = driver;
    this.#clock = clock;
    this.#timeout = timeout;
  }

  /** Reads the clock for the guest. */
  now() {
    const now = this.#clock.now();
    if (this.#visit !== this.#guest.visits) {
      this.#visit = this.#guest.visits;
      this.#since = this.#lastLook = now;
      this.#overdueLooks = 0;
    } else if (now - this.#lastLook >= LOOK_MILLISECONDS) {
      this.#lastLook = now;
      if (now > this.#deadline() && ++this.#overdueLooks >= LOOKS_OF_GRACE) {
        throw this.#guest.end(new TimeoutError("the guest timed out where it cannot be preempted"));
      }
    }
    return now;
  }

  #deadline() {
    const { isInSlice } = this.#driver;
    const calls = [...this.starting, ...(isInSlice ? this.#driver.unfinished() : [])];
    const own = isInSlice ? this.#since + this.#timeout : Infinity;
    return calls.reduce((least, call) => Math.min(least, call.deadline), own);
  }
}
