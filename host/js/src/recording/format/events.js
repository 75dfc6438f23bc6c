// Events: a kind, numbers and bytes. docs/reference/recording-format.md says what each means.

import { toBytes } from "../../guest/memory.js";
import { NOTHING } from "../bytes.js";
import { FrameReader, FrameWriter } from "./frames.js";

/** @import { Integer } from "../bytes.js" */

/**
 * @typedef {object} Event
 * @property {number} kind
 * @property {string} name what its first number stood for, if its kind has a name
 * @property {bigint[]} numbers the others
 * @property {Uint8Array} bytes
 */

export const Kind = Object.freeze({
  START: 0,
  NAME: 1,
  ENTER: 2,
  RETURN: 3,
  IMPORT: 4,
  RESULT: 5,
  WRITE: 6,
  PORT: 7,
  SYSTEM: 8,
  CLOCK: 9,
  NOTE: 10,
  END: 11,
});
export const End = Object.freeze({ EXIT: 0n, TRAP: 1n, STOPPED: 2n, CLOSED: 3n });

/** By kind. */
const LEAST_NUMBERS = [3, 0, 1, 0, 1, 0, 1, 2, 2, 2, 4, 2];

/** Wasm allows a function 1,000 parameters. */
const MOST_NUMBERS = 1024;

/** @type {number[]} */
const NAMED = [Kind.ENTER, Kind.IMPORT, Kind.SYSTEM];

export class Writer {
  #frames;
  /** @type {Map<string, number>} */
  #names = new Map();

  /** @param {(chunk: Uint8Array) => void} write */
  constructor(write) {
    this.#frames = new FrameWriter(write);
  }

  /**
   * Writes an event, and before it its name if that is new.
   * @param {number} kind
   * @param {readonly (Integer | string)[]} numbers the first may be a name
   * @param {Uint8Array} bytes
   */
  write(kind, numbers, bytes) {
    const first = typeof numbers[0] === "string" ? this.#indexOf(numbers[0]) : numbers[0];
    this.#number(kind + (bytes.length > 0 ? 16 : 0) + 32 * numbers.length);
    for (let at = 0; at < numbers.length; at++)
      this.#number(at === 0 ? first : /** @type {Integer} */ (numbers[at]));
    if (bytes.length === 0) return;
    this.#number(bytes.length);
    this.#frames.write(bytes);
  }

  /** @param {string} name */
  #indexOf(name) {
    const index = this.#names.get(name) ?? this.#names.size;
    if (index === this.#names.size) this.write(Kind.NAME, [], toBytes(name));
    this.#names.set(name, index);
    return index;
  }

  /** @param {Integer} number */
  #number(number) {
    let rest = Number(number);
    for (; rest > Number.MAX_SAFE_INTEGER; rest = Number((number = BigInt(number) >> 7n)))
      this.#frames.writeByte(Number(BigInt(number) & 127n) | 128);
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.#frames.writeByte((rest & 127) | 128);
    this.#frames.writeByte(rest);
  }

  flush() {
    this.#frames.flush();
  }
}

/** Thrown, and caught, within a `Reader`. */
const CUT = new Error("the recording is cut short");

export class Reader {
  #frames;
  /** @type {string[]} */
  #names = [];
  #hasStarted = false;
  #hasEnded = false;

  /** @param {import("./frames.js").ReadAt} readAt */
  constructor(readAt) {
    this.#frames = new FrameReader(readAt);
  }

  /** @returns {Event | undefined} the next that is no name; none after the last, or at a cut */
  next() {
    try {
      while (!this.#hasEnded) {
        const event = this.#decode();
        if (event.kind !== Kind.NAME) return event;
        this.#names.push(new TextDecoder("utf-8", { ignoreBOM: true }).decode(event.bytes));
      }
    } catch (error) {
      if (error !== CUT) throw error;
    }
    return undefined;
  }

  #decode() {
    const frames = this.#frames;
    const head = Number(this.#number());
    const [kind, count] = [head % 16, Math.floor(head / 32)];
    if (!(count >= LEAST_NUMBERS[kind] && count <= MOST_NUMBERS)) throw frames.damage();
    const numbers = [];
    while (numbers.length < count) numbers.push(this.#number());
    const bytes = head & 16 ? frames.read(Number(this.#number())) : NOTHING;
    if (bytes === undefined) throw CUT;
    const name = NAMED.includes(kind) ? this.#names[Number(numbers.shift())] : "";
    this.#hasEnded = kind === Kind.END;
    const isBadEnd = this.#hasEnded && (numbers[0] > End.CLOSED || !frames.isAtEnd());
    if (name === undefined || isBadEnd || this.#hasStarted === (kind === Kind.START))
      throw frames.damage();
    this.#hasStarted = true;
    return { kind, name, numbers, bytes };
  }

  #number() {
    let number = 0n;
    for (let shift = 0n; shift < 64n; shift += 7n) {
      const byte = this.#frames.readByte();
      if (byte === undefined) throw CUT;
      number |= BigInt(byte & 127) << shift;
      if (byte < 128) return BigInt.asUintN(64, number);
    }
    throw this.#frames.damage();
  }
}
