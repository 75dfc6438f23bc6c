// Standard input that arrives while the guest runs.
//
// A system call cannot wait, and nothing arrives while it holds the thread. So the runtime polls the descriptor, blocks
// the reading goroutine, and reads only once there is something. Nothing is taken from the stream before the guest first asks.

import { CowrtError } from "../errors.js";
import { toBytes } from "../guest/memory.js";
import { readerOf } from "./readers.js";

/** @import { Driver } from "../calls/driver.js" */
/** @import { Guest } from "../guest/guest.js" */
/** @import { Stream } from "../options.js" */
/** @import { Reader } from "./readers.js" */

/** The stream is read until this much waits for the guest: about what a fast guest takes in a time slice. */
const READ_AHEAD_BYTES = 1 << 20;

export const cannotWait = () =>
  new CowrtError("the guest waits for standard input where its goroutine cannot block: give stdin as a string or bytes");

export class InputStream {
  #guest;
  #driver;
  /** @type {Reader | undefined} until it is let go */
  #reader;
  /** What has arrived and is not read yet lies from `#start` to `#end`. */
  #bytes = new Uint8Array(0);
  #start = 0;
  #end = 0;
  /** @type {{ error?: unknown } | undefined} */
  #ending;
  #isFilling = false;
  #isAwaited = false;

  /**
   * @param {Stream} stream
   * @param {Guest} guest
   * @param {Driver} driver
   */
  constructor(stream, guest, driver) {
    this.#reader = readerOf(stream);
    this.#guest = guest;
    this.#driver = driver;
    guest.onEnd(() => this.close());
  }

  /** Comes before the guest's first call. One that cannot wait for its input gets all of it now. */
  async prepare() {
    if (this.#guest.offers("input") && this.#guest.runtime("input") !== 0) return;
    await this.#fill(Infinity);
    this.#throwIfFailed();
  }

  /** How many bytes can be read at once. */
  get size() {
    return this.#end - this.#start;
  }

  /** Whether a read would not have to wait. If it would, the guest is told when that changes. */
  poll() {
    if (!this.#isFilling && this.size < READ_AHEAD_BYTES) this.#fill(READ_AHEAD_BYTES);
    const isReady = this.size > 0 || this.#ending !== undefined;
    this.#isAwaited ||= !isReady;
    return isReady;
  }

  /**
   * Gives what there is. The stream's error comes after all that went before it.
   * @param {Uint8Array} into
   */
  read(into) {
    if (this.size === 0) this.#throwIfFailed();
    const length = Math.min(into.length, this.size);
    into.set(this.#bytes.subarray(this.#start, (this.#start += length)));
    return length;
  }

  close() {
    this.#ending ??= {};
    this.#reader?.release();
    this.#reader = undefined;
  }

  #throwIfFailed() {
    if (this.#ending && "error" in this.#ending) throw this.#ending.error;
  }

  /** @param {number} limit */
  async #fill(limit) {
    this.#isFilling = true;
    // The stream's code must not run inside the guest's call.
    await undefined;
    while (this.#reader && this.#ending === undefined && this.size < limit) {
      try {
        const { done, value } = await this.#reader.next();
        if (done) this.close();
        else this.#append(toBytes(value));
      } catch (error) {
        this.#ending ??= { error };
      }
      this.#notify();
    }
    this.#isFilling = false;
  }

  /** @param {Uint8Array} chunk */
  #append(chunk) {
    if (this.#end + chunk.length > this.#bytes.length) {
      const unread = this.#bytes.subarray(this.#start, this.#end);
      this.#bytes = new Uint8Array(2 * unread.length + chunk.length);
      this.#bytes.set(unread);
      [this.#start, this.#end] = [0, unread.length];
    }
    this.#bytes.set(chunk, this.#end);
    this.#end += chunk.length;
  }

  #notify() {
    if (this.#isAwaited) this.#driver.tell("input");
    this.#isAwaited = false;
  }
}
