// The host's side of the record through which the runtime tells of the collector's timing.
// abi/src/journal.rs has the layout.

import { toBytes } from "../guest/memory.js";
import { areEqual, concat, littleEndian, load, store, view } from "./bytes.js";
import { RecordingError } from "./errors.js";

const MAGIC = "cowrt record";
const KNOWN_VERSION = 1n;

const VERSION = 12;
const MODE = 16;
const ORIGIN = 20;
const REQUEST = 24;
const LENGTH = 28;
const START = 32;
const STAMP = 40;
const DUE = 64;
const ADDRESS = 88;

export const JournalMode = Object.freeze({ EXACT: 1, LOOSE: 2 });
export const Origin = Object.freeze({ PROGRAM: 0, COLLECTOR: 1, ASIDE: 2, REQUEST: 3 });
export const Request = Object.freeze({ VALUE: 1n, PACE: 2n, MARK: 3n, SETTINGS: 4n, LOOSEN: 5n });

/**
 * Each place where the magic is.
 * @param {Uint8Array} bytes
 */
function* search(bytes) {
  const magic = toBytes(MAGIC);
  for (let at = bytes.indexOf(magic[0]); at >= 0; at = bytes.indexOf(magic[0], at + 1)) {
    if (areEqual(view(bytes, at, magic.length), magic)) yield at;
  }
}

/**
 * A module without the magic is spared a walk over all of its memory.
 * @param {Uint8Array} wasm
 */
export const mayHaveJournal = (wasm) => !search(wasm).next().done;

export class Journal {
  #at;

  /** @param {number} address */
  constructor(address) {
    this.#at = address;
  }

  /**
   * @param {Uint8Array} memory
   * @param {number} mode what to set in the journal, if there is one
   */
  static find(memory, mode) {
    for (const at of search(memory)) {
      if (load(memory, at + ADDRESS, 4) !== BigInt(at)) continue;
      if (load(memory, at + VERSION, 4) !== KNOWN_VERSION) {
        throw new RecordingError("unrecordable", "the module needs a later cowrt");
      }
      const journal = new Journal(at);
      journal.setMode(memory, mode);
      return journal;
    }
    return undefined;
  }

  /**
   * @param {Uint8Array} memory
   * @param {number} mode
   */
  setMode(memory, mode) {
    memory[this.#at + MODE] = mode;
  }

  /**
   * Whether the call that is being made is not the program's.
   * @param {Uint8Array} memory
   */
  isRuntime(memory) {
    return memory[this.#at + ORIGIN] !== Origin.PROGRAM;
  }

  /**
   * Who calls the import `name`, unless that is the collector.
   * @param {Uint8Array} memory
   * @param {string} name
   */
  origin(memory, name) {
    const origin = memory[this.#at + ORIGIN];
    if (origin !== Origin.COLLECTOR) return origin;
    const cause = `${name} was called from inside the collector, where no event may be recorded`;
    throw new RecordingError("unrecordable", cause);
  }

  /**
   * What the runtime asks: the request and its stamp, as a note has them, and a view of its bytes.
   * @param {Uint8Array} memory
   */
  request(memory) {
    const at = this.#at;
    const stamp = [0, 8, 16].map((field) => load(memory, at + STAMP + field, 8));
    const bytes = view(memory, load(memory, at + START, 8), load(memory, at + LENGTH, 4));
    return { numbers: [load(memory, at + REQUEST, 4), ...stamp], bytes };
  }

  /**
   * @param {Uint8Array} memory
   * @param {number} answer
   */
  answer(memory, answer) {
    store(memory, this.#at + LENGTH, littleEndian(answer, 4));
  }

  /**
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} stamp
   */
  setDue(memory, stamp) {
    store(memory, this.#at + DUE, concat(stamp.map((field) => littleEndian(field, 8))));
  }
}
