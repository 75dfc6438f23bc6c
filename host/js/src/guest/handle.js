// Objects of the guest that the host keeps alive.

import { CowrtError, MemoryError, needsRuntime } from "../errors.js";
import { toBytes, unsigned } from "./memory.js";

/** @import { Data } from "../options.js" */
/** @import { Guest } from "./guest.js" */
/** @import { Word } from "./memory.js" */

/** Counts the references to an object: its handle, and each call under way that has it as an argument. */
export class Loan {
  #references = 1;

  /**
   * @param {Guest} guest
   * @param {number} address
   * @param {number} [length] only a buffer has one
   */
  constructor(guest, address, length) {
    this.guest = guest;
    this.address = address;
    this.length = length;
  }

  /**
   * @param {Guest} guest
   * @param {Word} address
   */
  static pin(guest, address) {
    if (guest.port === undefined) throw new CowrtError(needsRuntime("a handle"));
    const start = guest.memory.offset(address, 0);
    guest.runtime("pin", guest.word(start));
    return new Loan(guest, start);
  }

  /**
   * A new buffer, which a NUL follows.
   * @param {Guest} guest
   * @param {number | Data} contents or the length, for zeros
   */
  static buffer(guest, contents) {
    if (guest.port === undefined) throw new CowrtError(needsRuntime("passing a string or bytes"));
    let bytes = typeof contents === "number" ? undefined : toBytes(contents);
    // Making room may detach a view of the guest's own memory.
    if (bytes?.buffer === guest.memory.data.buffer) bytes = bytes.slice();
    const length = bytes?.length ?? Number(contents);
    if (!Number.isSafeInteger(length) || length < 0) throw new TypeError(`${length} is no length`);
    const size = guest.word(length + 1);
    const fits = typeof size === "bigint" || size < 2 ** 32;
    const address = fits ? unsigned(guest.runtime("buffer", size)) : 0;
    if (address === 0) throw new MemoryError(`the guest has no room for ${length} bytes`);
    if (bytes) guest.memory.write(address, bytes);
    return new Loan(guest, address, length);
  }

  retain() {
    this.#references++;
    return this;
  }

  release() {
    const { guest } = this;
    if (guest.failure !== undefined) return;
    if (guest.inSystem) return void Promise.resolve().then(() => this.release());
    if (--this.#references > 0) return;
    try {
      guest.runtime(this.length === undefined ? "unpin" : "release", guest.word(this.address));
    } catch {
      // This has ended the guest, which is how everyone learns of it.
    }
  }
}

/** @type {(handle: Handle) => Loan} */
let loanOf;

/** A pinned object or buffer. As an argument or an import's result, it stands for its address. */
export class Handle {
  /** @type {Loan | undefined} */
  #loan;

  static {
    loanOf = (handle) => {
      if (handle.#loan === undefined) throw new TypeError("the handle has been disposed of");
      return handle.#loan;
    };
  }

  /** @param {Loan} loan */
  constructor(loan) {
    this.#loan = loan;
  }

  get address() {
    return loanOf(this).address;
  }

  /** A buffer's length in bytes. An object has none. */
  get length() {
    return loanOf(this).length;
  }

  /**
   * A copy of the first bytes.
   * @param {Word} [length] by default, all of a buffer
   */
  bytes(length = this.length) {
    if (length === undefined) throw new TypeError("an object's bytes need a length");
    return loanOf(this).guest.memory.bytes(this.address, length);
  }

  /**
   * The first bytes, as UTF-8.
   * @param {Word} [length] by default, up to the first NUL
   */
  string(length) {
    return loanOf(this).guest.memory.string(this.address, length);
  }

  /** Unpins it, once no call has it as an argument. A second time does nothing. */
  dispose() {
    const loan = this.#loan;
    this.#loan = undefined;
    loan?.release();
  }

  [Symbol.dispose]() {
    this.dispose();
  }
}

/**
 * @param {Guest} guest
 * @param {Handle} handle
 */
export function loanFor(guest, handle) {
  const loan = loanOf(handle);
  if (loan.guest !== guest) throw new TypeError("the handle belongs to another guest");
  return loan;
}
