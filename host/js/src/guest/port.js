// The record that guest and host share, and the constants of docs/reference/protocol.md.

import { LoadError } from "../errors.js";

/** @import { Memory, Word } from "./memory.js" */

const PROTOCOL = 1;
const MESSAGE_BYTES = 2048;
const NO_TIMER = 2n ** 64n - 1n;
const LONGEST_NANOSECONDS = 2 ** 62;

const MODE = 4;
const STATE = 8;
const RESUMING = 12;
const GOROUTINE = 16;
const SLICE_NANOSECONDS = 24;
const NANOSECONDS = 32;
const MESSAGE_LENGTH = 44;
const MESSAGE = 48;

export const Mode = Object.freeze({ SYNC: 0, ASYNC: 1, MAIN: 2, RESULTS: 3 });
export const State = Object.freeze({
  RETURNED: 0,
  RUNNABLE: 1,
  ASLEEP: 2,
  WAITING: 3,
  IDLE: 4,
  ENDED: 5,
});
export const Cancel = Object.freeze({ ENDING: 0, LATER: 1, IN_IMPORT: 2 });

/** @param {number} milliseconds */
export function toNanoseconds(milliseconds) {
  return BigInt(Math.round(milliseconds * 1e6));
}

/**
 * A time as the protocol has it, where 0 is no limit.
 * @param {number} milliseconds
 */
export function sliceNanoseconds(milliseconds) {
  if (milliseconds === Infinity) return 0;
  return Math.min(Math.max(Math.ceil(milliseconds * 1e6), 1), LONGEST_NANOSECONDS);
}

/** Between calls the mode is `SYNC` with no limit, so that the plainest call writes nothing. */
export class Port {
  #memory;
  #at;

  /**
   * @param {Memory} memory
   * @param {Word} address
   */
  constructor(memory, address) {
    this.#memory = memory;
    this.#at = memory.offset(address, MESSAGE + MESSAGE_BYTES);
    const protocol = memory.data.getUint32(this.#at, true);
    if (protocol !== PROTOCOL) {
      throw new LoadError(`the module speaks protocol ${protocol}, and this package ${PROTOCOL}`);
    }
  }

  /**
   * Says what the next call of an export means.
   * @param {number} mode
   * @param {number} milliseconds how long it may run
   */
  prepare(mode, milliseconds) {
    const { data } = this.#memory;
    data.setUint32(this.#at + MODE, mode, true);
    // In halves, which is much quicker than making a BigInt.
    const nanoseconds = sliceNanoseconds(milliseconds);
    data.setUint32(this.#at + SLICE_NANOSECONDS, nanoseconds, true);
    data.setUint32(this.#at + SLICE_NANOSECONDS + 4, nanoseconds / 2 ** 32, true);
  }

  /** How the last call of an export came back. */
  takeState() {
    return this.#take(STATE);
  }

  /** Whether an import is being called for the results that its caller waited for. */
  takeResuming() {
    return this.#take(RESUMING) !== 0;
  }

  /** @param {number} field */
  #take(field) {
    const { data } = this.#memory;
    const value = data.getUint32(this.#at + field, true);
    if (value !== 0) data.setUint32(this.#at + field, 0, true);
    return value;
  }

  /** Whom the last answer is about. */
  get goroutine() {
    return this.#memory.data.getBigInt64(this.#at + GOROUTINE, true);
  }

  get millisecondsToTimer() {
    const nanoseconds = this.#memory.data.getBigUint64(this.#at + NANOSECONDS, true);
    return nanoseconds === NO_TIMER ? Infinity : Number(nanoseconds) / 1e6;
  }

  /** The lines of a fatal condition's report or of a backtrace. */
  takeMessage() {
    const text = this.#memory.string(
      this.#at + MESSAGE,
      Math.min(this.#take(MESSAGE_LENGTH), MESSAGE_BYTES),
    );
    return text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  }
}
