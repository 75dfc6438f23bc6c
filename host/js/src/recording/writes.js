// What the host has written to the guest's memory since the guest last ran.

import { NOTHING, areEqual, view } from "./bytes.js";
import { RecordingError } from "./errors.js";

/** The fields of the port, which its message follows. */
const PORT_BYTES = 48;
const PORT_STATE = 8;

/**
 * Fewer equal bytes than this between two changes hold no address of the guest's own, which would be
 * wrong in a loose replay. So they count as written.
 */
const ADDRESS_BYTES = 4;

/**
 * The ranges in which memory differs from a copy.
 * @param {Uint8Array} before
 * @param {Uint8Array} now
 */
function changes(before, now) {
  const [oldWords, words] = [new Int32Array(before.buffer), new Int32Array(now.buffer)];
  /** @type {{ start: number, end: number }[]} */
  const ranges = [];
  for (let word = 0; word < oldWords.length; word++) {
    if (oldWords[word] === words[word]) continue;
    for (let at = 4 * word; at < 4 * word + 4; at++) {
      if (before[at] === now[at]) continue;
      const last = ranges.at(-1);
      if (last && at - last.end < ADDRESS_BYTES) last.end = at + 1;
      else ranges.push({ start: at, end: at + 1 });
    }
  }
  return ranges;
}

function refuseGrowth() {
  throw new RecordingError("unrecordable", "a host that grows memory cannot be recorded");
}

export class Writes {
  /** A system call's writes are its outputs. */
  isIgnoring = false;

  #memory;
  /**
   * Of what the host may only have read, there is a copy.
   * @type {Map<string, { start: number, length: number, before?: Uint8Array }>}
   */
  #touched = new Map();
  /** @type {Uint8Array | undefined} all of memory, from when the host took its raw buffer */
  #copy;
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

  /**
   * The memory as the host is to have it: to take its buffer is to touch all of it.
   * @param {WebAssembly.Memory} memory
   */
  watchBuffer(memory) {
    return new Proxy(memory, {
      get: (_, key) => {
        if (key === "buffer" && !this.isIgnoring) this.#copy ??= this.#memory().slice();
        return key === "grow" ? refuseGrowth : Reflect.get(memory, key);
      },
    });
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
    if (this.#copy) {
      const now = this.#memory();
      for (const { start, end } of changes(this.#copy, now)) onRange(start, now.subarray(start, end));
      this.#copy = undefined;
    }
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
