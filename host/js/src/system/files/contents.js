// The bytes of a file in memory. They are kept in blocks, so that a file grows without being copied, and a hole takes no room.

import { refuse } from "../errno.js";

const BLOCK_BYTES = 1 << 20;

/** More than a host can be asked to give back in one array. */
const MOST_BYTES = 2 ** 33;

const EMPTY = new Uint8Array(0);

/**
 * Calls `visit` for each part of a range that lies in one block.
 * @param {number} position
 * @param {number} length
 * @param {(index: number, start: number, end: number, done: number) => void} visit
 */
function forEachPart(position, length, visit) {
  for (let done = 0; done < length;) {
    const start = (position + done) % BLOCK_BYTES;
    const end = Math.min(BLOCK_BYTES, start + length - done);
    visit((position + done - start) / BLOCK_BYTES, start, end, done);
    done += end - start;
  }
}

export class Contents {
  size = 0;
  /** @type {(Uint8Array | undefined)[]} What a block lacks of its full length reads as zeros, and so does all past `size`. */
  #blocks = [];

  /**
   * @param {Uint8Array} into
   * @param {number} position
   */
  read(into, position) {
    const length = Math.max(Math.min(into.length, this.size - position), 0);
    forEachPart(position, length, (index, start, end, done) => {
      const bytes = (this.#blocks[index] ?? EMPTY).subarray(start, end);
      into.set(bytes, done);
      into.fill(0, done + bytes.length, done + end - start);
    });
    return length;
  }

  /** A copy of all the bytes. */
  copy() {
    const bytes = new Uint8Array(this.size);
    this.read(bytes, 0);
    return bytes;
  }

  /**
   * @param {Uint8Array} bytes
   * @param {number} position
   */
  write(bytes, position) {
    if (position + bytes.length > MOST_BYTES) refuse("ENOSPC");
    forEachPart(position, bytes.length, (index, start, end, done) => {
      this.#reach(index, end).set(end - start === bytes.length ? bytes : bytes.subarray(done, done + end - start), start);
      this.size = Math.max(this.size, index * BLOCK_BYTES + end);
    });
  }

  /** @param {number} size */
  resize(size) {
    if (size > MOST_BYTES) refuse("ENOSPC");
    if (size < this.size) {
      this.#blocks.splice(Math.ceil(size / BLOCK_BYTES));
      this.#blocks[Math.floor(size / BLOCK_BYTES)]?.fill(0, size % BLOCK_BYTES);
    }
    this.size = size;
  }

  /**
   * Gives a block that is at least this long. Only the first starts small, since most files are.
   * @param {number} index
   * @param {number} length
   */
  #reach(index, length) {
    const old = this.#blocks[index] ?? EMPTY;
    if (length <= old.length) return old;
    try {
      const block = new Uint8Array(index > 0 ? BLOCK_BYTES : Math.min(Math.max(length, 2 * old.length), BLOCK_BYTES));
      block.set(old);
      return (this.#blocks[index] = block);
    } catch {
      return refuse("ENOSPC");
    }
  }
}
