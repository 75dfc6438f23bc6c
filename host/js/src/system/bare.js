// The imports of the J32 and J64 targets, which have no WASI.

import { SETTINGS_VARIABLE } from "../abi.js";
import { toBytes, unsigned } from "../guest/memory.js";
import { toNanoseconds } from "../guest/port.js";

/** @import { Word } from "../guest/memory.js" */
/** @import { System } from "./system.js" */

/** @param {System} system */
export function bareImports(system) {
  const { guest } = system;
  return {
    now: () => toNanoseconds(system.now()),

    /** @type {(fd: number, start: Word, bytes: Word) => void} */
    write(fd, start, bytes) {
      if (fd !== 1 && fd !== 2) throw new RangeError(`${fd} is neither standard output nor error`);
      (fd === 1 ? system.stdout : system.stderr)(guest.memory.bytes(start, bytes));
    },

    /** @type {(start: Word, capacity: Word) => Word} */
    settings(start, capacity) {
      const text = toBytes(system.env[SETTINGS_VARIABLE] ?? "");
      if (text.length <= unsigned(capacity)) guest.memory.write(start, text);
      // This may be called before the host knows the size of a word.
      return typeof capacity === "bigint" ? BigInt(text.length) : text.length;
    },

    /** @param {number} status */
    exit: (status) => guest.exit(status),
  };
}
