// Tells the recorder of the host's writes to the guest's memory.

import { RecordingError } from "./errors.js";

/** @import { Core } from "./core.js" */

/** A copy of memory is compared in pieces of this size, since the core's memory never shrinks. */
const PIECE_BYTES = 1 << 16;

function refuseGrowth() {
  throw new RecordingError("unrecordable", "a host that grows memory cannot be recorded");
}

export class Writes {
  /** A system call's writes are its outputs. */
  isIgnoring = false;

  #core;
  /** @type {Uint8Array | undefined} all of memory, from when the host took its raw buffer */
  #copy;

  /** @param {Core} core */
  constructor(core) {
    this.#core = core;
  }

  /**
   * The host is about to write this range, or with `isSure` false, to have a view of it.
   * @param {number} start
   * @param {number} length
   * @param {boolean} isSure
   */
  touch(start, length, isSure) {
    if (!this.isIgnoring) this.#core.exports.record_touch(start, length, isSure);
  }

  /**
   * A view of all memory that tells of each number that is set.
   * @param {ArrayBuffer} buffer
   */
  watch(buffer) {
    const data = new DataView(buffer);
    for (const name of Object.getOwnPropertyNames(DataView.prototype)) {
      const bits = /^set\D+(\d+)$/.exec(name)?.[1];
      if (bits === undefined) continue;
      const set = Reflect.get(data, name);
      Reflect.set(data, name, (/** @type {number} */ offset, /** @type {unknown[]} */ ...rest) => {
        set.call(data, offset, ...rest);
        this.touch(Math.trunc(offset), Number(bits) / 8, true);
      });
    }
    return data;
  }

  /**
   * The memory as the host is to have it: to take its buffer is to touch all of it.
   * @param {WebAssembly.Memory} memory
   */
  watchBuffer(memory) {
    return new Proxy(memory, {
      get: (_, key) => {
        if (key === "buffer" && !this.isIgnoring) this.#copy ??= this.#core.guestBytes.slice();
        return key === "grow" ? refuseGrowth : Reflect.get(memory, key);
      },
    });
  }

  /** Finds the writes to the raw buffer. It comes before the guest has control. */
  compare() {
    const copy = this.#copy;
    if (copy === undefined) return;
    this.#copy = undefined;
    for (let start = 0; start < copy.length; start += PIECE_BYTES) {
      this.#core.setInputs(copy.subarray(start, start + PIECE_BYTES));
      this.#core.exports.record_compare(start);
    }
  }
}
