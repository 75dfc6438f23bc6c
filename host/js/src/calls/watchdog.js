// Stops a guest that overruns a time limit where its slice cannot end: in a no-preempt region or
// under a nested call. It still reads the clock there, and that import can fail.

import { TimeoutError } from "../errors.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Clock } from "../options.js" */
/** @import { Call } from "./call.js" */
/** @import { Driver } from "./driver.js" */

/** This poisons the guest, so it first gets time to come out by itself. */
const GRACE_MILLISECONDS = 1000;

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
      this.#since = now;
    } else if (now - this.#since > GRACE_MILLISECONDS && now - this.#deadline() > GRACE_MILLISECONDS) {
      throw this.#guest.end(new TimeoutError("the guest timed out where it cannot be preempted"));
    }
    return now;
  }

  #deadline() {
    const { starting } = this;
    const isInSlice = this.#driver.isInSlice;
    let deadline = isInSlice ? this.#since + this.#timeout : Infinity;
    for (const call of isInSlice ? [...starting, ...this.#driver.unfinished()] : starting) {
      deadline = Math.min(deadline, call.deadline);
    }
    return deadline;
  }
}
