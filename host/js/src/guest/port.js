// The record that guest and host share. docs/reference/protocol.md describes it.

import { MESSAGE_BYTES, NO_TIMER, PROTOCOL, PortOffset } from "../abi.js";
import { LoadError } from "../errors.js";

/** @import { Memory, Word } from "./memory.js" */

const LONGEST_NANOSECONDS = 2 ** 62;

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
    this.#at = memory.offset(address, PortOffset.MESSAGE + MESSAGE_BYTES);
    const protocol = memory.data.getUint32(this.#at + PortOffset.PROTOCOL, true);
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
    data.setUint32(this.#at + PortOffset.MODE, mode, true);
    // In halves, which is much quicker than making a BigInt.
    const nanoseconds = sliceNanoseconds(milliseconds);
    data.setUint32(this.#at + PortOffset.SLICE_NANOSECONDS, nanoseconds, true);
    data.setUint32(this.#at + PortOffset.SLICE_NANOSECONDS + 4, nanoseconds / 2 ** 32, true);
  }

  get state() {
    return this.#memory.data.getUint32(this.#at + PortOffset.STATE, true);
  }

  /** How the last call of an export came back. */
  takeState() {
    return this.#take(PortOffset.STATE);
  }

  /** Whether an import is being called for the results that its caller waited for. */
  takeResuming() {
    return this.#take(PortOffset.RESUMING) !== 0;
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
    return this.#memory.data.getBigInt64(this.#at + PortOffset.GOROUTINE, true);
  }

  get millisecondsToTimer() {
    const nanoseconds = this.#memory.data.getBigUint64(this.#at + PortOffset.NANOSECONDS, true);
    return nanoseconds === NO_TIMER ? Infinity : Number(nanoseconds) / 1e6;
  }

  /** The lines of a fatal condition's report or of a backtrace. */
  takeMessage() {
    const text = this.#memory.string(
      this.#at + PortOffset.MESSAGE,
      Math.min(this.#take(PortOffset.MESSAGE_LENGTH), MESSAGE_BYTES),
    );
    return text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  }
}
