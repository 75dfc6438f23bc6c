// A recording as a replay goes through it. It is one event ahead, so that the replay can stop at a cut.

import { checksum } from "../bytes.js";
import { RecordingError } from "../errors.js";
import { Kind, Reader } from "../format/events.js";
import { Request } from "../journal.js";
import { describe } from "./describe.js";

/** @import { Event } from "../format/events.js" */

/**
 * @param {Event} event
 * @param {bigint} request
 */
export const isNote = (event, request) => event.kind === Kind.NOTE && event.numbers[0] === request;

export class Script {
  hasMarksInAllocations = false;
  /** The limit that the recorded guest's memory had, or 0. */
  memoryLimit;
  isOtherModule;

  #reader;
  /** @type {Event | undefined} none at the cut, and after the end */
  #next;
  /** How many events have been taken, the first aside. */
  #taken = 0;

  /**
   * Reads the whole recording once, to refuse one that is damaged, and keeps none of it.
   * @param {import("../format/frames.js").ReadAt} readAt
   * @param {Uint8Array} wasm
   */
  constructor(readAt, wasm) {
    const all = new Reader(readAt);
    for (let event; (event = all.next());) {
      this.hasMarksInAllocations ||= isNote(event, Request.MARK) && event.numbers[3] !== 0n;
    }
    this.#reader = new Reader(readAt);
    const [length, sum, limit = 0] = this.#reader.next()?.numbers.map(Number) ?? [];
    this.isOtherModule = length !== wasm.length || sum !== checksum(wasm);
    this.memoryLimit = limit;
    this.#next = this.#reader.next();
  }

  get next() {
    if (this.#next) return this.#next;
    const cause = `the recording is cut short after event ${this.#taken}; all up to there has been replayed`;
    throw new RecordingError("cut", cause);
  }

  take() {
    const event = this.next;
    this.#next = this.#reader.next();
    this.#taken++;
    return event;
  }

  /** @param {string | Parameters<typeof describe>[0]} replayed what the guest has done in place of the next event */
  diverged(replayed) {
    const lines = [
      `the replay diverged at event ${this.#taken + 1}${this.isOtherModule ? ": this is not the module that was recorded" : ""}`,
      `  recorded: ${describe(this.next)}`,
      `  replayed: ${typeof replayed === "string" ? replayed : describe(replayed)}`,
    ];
    return new RecordingError("diverged", lines.join("\n"));
  }
}
