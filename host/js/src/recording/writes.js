// What the host has written to the guest's memory since the guest last ran.

import { NOTHING, areEqual, view } from "./bytes.js";

/** The fields of the port, which its message follows. */
const PORT_BYTES = 48;
const PORT_STATE = 8;

export class Writes {
  /** A system call's writes are its outputs. */
  isIgnoring = false;

  #memory;
  /**
   * Of what the host may only have read, there is a copy.
   * @type {Map<string, { start: number, length: number, before?: Uint8Array }>}
   */
  #touched = new Map();
  #port = -Infinity;
  /** The port's fields as the guest last had them. */
  #fields = new Uint32Array(0);

  /** @param {() => Uint8Array} memory */
  constructor(memory) {
    this.#memory = memory;
  }

  /**
   * The host is about to write this range, or with `isSure` false, to have a view of it.
   * @param {number} start
   * @param {number} length
   * @param {boolean} isSure
   */
  touch(start, length, isSure) {
    if (this.isIgnoring || (start >= this.#port && start + length <= this.#port + PORT_BYTES))
      return;
    const key = `${start} ${length}`;
    if (isSure) this.#touched.set(key, { start, length });
    else if (!this.#touched.has(key)) {
      this.#touched.set(key, {
        start,
        length,
        before: view(this.#memory(), start, length).slice(),
      });
    }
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

  /** @param {number} address */
  setPort(address) {
    this.#port = address;
  }

  #readPort() {
    const bytes = this.#port < 0 ? NOTHING : view(this.#memory(), this.#port, PORT_BYTES);
    return new Uint32Array(bytes.slice().buffer);
  }

  /** The host has control. */
  leaveGuest() {
    this.#fields = this.#readPort();
  }

  /** Whether the export that has just come back has not returned. */
  get isPending() {
    return Boolean(this.#fields[PORT_STATE / 4]);
  }

  /**
   * The guest is about to have control.
   * @param {(start: number, bytes: Uint8Array) => void} onRange
   * @param {(offset: number, word: number) => void} onField
   */
  leaveHost(onRange, onField) {
    for (const { start, length, before } of this.#touched.values()) {
      const now = view(this.#memory(), start, length);
      if (now.length > 0 && !(before && areEqual(before, now))) onRange(start, now);
    }
    this.#touched.clear();
    this.#readPort().forEach(
      (word, index) => word !== this.#fields[index] && onField(4 * index, word),
    );
  }
}
