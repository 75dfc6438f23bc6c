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

/**
 * @param {Uint8Array} wasm
 * @param {number[]} fingerprint
 */
const hasFingerprint = (wasm, [length, sum]) => length === wasm.length && sum === checksum(wasm);

const HOLDS_ANOTHER_MODULE =
  "the recording holds what the pass made of another module: " +
  "replay it with the very file that `cowrt run` was given";

const HOLDS_NO_MODULE =
  "the recording does not hold its instrumented module: to get that, run " +
  "`cowrt instrument app.wasm -o recorded.wasm` with the release of cowrt that made the " +
  "recording, and replay with recorded.wasm";

export class Script {
  hasMarksInAllocations = false;
  /** The limit that the recorded guest's memory had, or 0. */
  memoryLimit;
  /** The module to run: what the pass made of the given one, if the recording holds that. */
  wasm;
  isOtherModule;
  /** For a user who has a module that needs the pass. */
  howToGetModule;

  #reader;
  /** @type {Event | undefined} none at the cut, and after the end */
  #next;
  /** How many events have been taken, the first aside. */
  #taken = 0;

  /**
   * Reads the whole recording once, to refuse one that is damaged, and keeps only its start.
   * @param {import("../format/frames.js").ReadAt} readAt
   * @param {Uint8Array} given
   */
  constructor(readAt, given) {
    const all = new Reader(readAt);
    for (let event; (event = all.next());) {
      this.hasMarksInAllocations ||= isNote(event, Request.MARK) && event.numbers[3] !== 0n;
    }
    this.#reader = new Reader(readAt);
    const start = this.#reader.next();
    if (!start) throw this.#cut();
    const [length, sum, limit, ...input] = start.numbers.map(Number);
    this.wasm = hasFingerprint(given, input) ? start.bytes : given;
    this.isOtherModule = !hasFingerprint(this.wasm, [length, sum]);
    this.howToGetModule = input.length > 0 ? HOLDS_ANOTHER_MODULE : HOLDS_NO_MODULE;
    this.memoryLimit = limit;
    this.#next = this.#reader.next();
  }

  get next() {
    if (this.#next) return this.#next;
    throw this.#cut();
  }

  #cut() {
    const cause = `the recording is cut short after event ${this.#taken}; all up to there has been replayed`;
    return new RecordingError("cut", cause);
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
