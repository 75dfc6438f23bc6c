// A stream of bytes that tells a cut from damage.
// docs/reference/recording-format.md has the layout.

import { toBytes } from "../../guest/memory.js";
import { NOTHING, areEqual, checksum, concat, littleEndian, load } from "../bytes.js";
import { RecordingError } from "../errors.js";

/** @typedef {import("../../platform/platform.js").OpenFile["readAt"]} ReadAt */

const MAGIC = "cowrtrec";
const VERSION = 1;
const HEAD_BYTES = 8;
const MAX_PAYLOAD_BYTES = 0xffff;

export class FrameWriter {
  #write;
  #checksum = 0;
  /** Room for a head, then the payload so far. */
  #frame = new Uint8Array(HEAD_BYTES + MAX_PAYLOAD_BYTES);
  #length = HEAD_BYTES;

  /** @param {(chunk: Uint8Array) => void} write may keep the chunk */
  constructor(write) {
    this.#write = write;
    write(concat([toBytes(MAGIC), littleEndian(VERSION, 4)]));
  }

  /** @param {number} byte */
  writeByte(byte) {
    if (this.#length === this.#frame.length) this.flush();
    this.#frame[this.#length++] = byte;
  }

  /** @param {Uint8Array} bytes */
  write(bytes) {
    for (let done = 0; done < bytes.length;) {
      if (this.#length === this.#frame.length) this.flush();
      const piece = bytes.subarray(done, done + this.#frame.length - this.#length);
      this.#frame.set(piece, this.#length);
      this.#length += piece.length;
      done += piece.length;
    }
  }

  /** Ends the frame, and hands it over as one chunk. */
  flush() {
    const length = this.#length - HEAD_BYTES;
    if (length === 0) return;
    const frame = this.#frame.slice(0, this.#length);
    this.#length = HEAD_BYTES;
    this.#checksum = checksum(frame.subarray(HEAD_BYTES), this.#checksum);
    const head = new DataView(frame.buffer);
    head.setUint16(0, length, true);
    head.setUint16(2, ~length, true);
    head.setUint32(4, this.#checksum, true);
    this.#write(frame);
  }
}

export class FrameReader {
  #readAt;
  #checksum = 0;
  /** @type {Uint8Array} */
  #payload = NOTHING;
  #taken = 0;
  /** Where in the file the last frame that was looked at starts, and where the next does. */
  #start = 0;
  #end = 0;

  /** @param {ReadAt} readAt */
  constructor(readAt) {
    this.#readAt = readAt;
    const header = this.#fill(MAGIC.length + 4) ?? NOTHING;
    const version = load(header, MAGIC.length, 4);
    if (version === 0n || !areEqual(header.subarray(0, MAGIC.length), toBytes(MAGIC))) {
      throw new RecordingError("damaged", "this is not a recording");
    }
    if (version > VERSION) {
      throw new RecordingError(
        "unreadable",
        `the recording is of version ${version}, which needs a later cowrt`,
      );
    }
  }

  /** @param {number} length */
  #fill(length) {
    const bytes = this.#readAt(this.#end, length);
    this.#end += bytes.length;
    return bytes.length === length ? bytes : undefined;
  }

  /** Says whether there is another whole frame. */
  #nextFrame() {
    this.#start = this.#end;
    const bytes = this.#fill(HEAD_BYTES);
    if (bytes === undefined) return false;
    const head = new DataView(bytes.buffer, bytes.byteOffset);
    const length = head.getUint16(0, true);
    if (length === 0 || length + head.getUint16(2, true) !== 0xffff) throw this.damage();
    const payload = this.#fill(length);
    if (payload === undefined) return false;
    this.#checksum = checksum(payload, this.#checksum);
    if (this.#checksum !== head.getUint32(4, true)) throw this.damage();
    [this.#payload, this.#taken] = [payload, 0];
    return true;
  }

  /** There is none at the cut. */
  readByte() {
    return this.#taken < this.#payload.length || this.#nextFrame()
      ? this.#payload[this.#taken++]
      : undefined;
  }

  /**
   * The length is not trusted with more memory than the file has bytes.
   * @param {number} length
   * @returns {Uint8Array | undefined} nothing if the cut comes first
   */
  read(length) {
    const pieces = [];
    for (let left = length; left > 0;) {
      if (this.#taken === this.#payload.length && !this.#nextFrame()) return undefined;
      const piece = this.#payload.subarray(this.#taken, this.#taken + left);
      this.#taken += piece.length;
      left -= piece.length;
      pieces.push(piece);
    }
    return pieces.length === 0 ? NOTHING : concat(pieces);
  }

  /** Whether not a byte follows what has been read. */
  isAtEnd() {
    return this.#taken === this.#payload.length && this.#fill(1) === undefined;
  }

  damage() {
    return new RecordingError("damaged", `the recording is damaged, after byte ${this.#start}`);
  }
}
