// The write barrier for the host's stores. A guest collects in short pauses only while it is told of
// every pointer that is stored, so ranges are reported before it next runs. Once the host has had all
// of memory, nobody can tell what it writes, and the promise is taken back.

/** @import { Guest } from "./guest.js" */

/** More ranges than this are reported as one that covers them all. */
const MOST_RANGES = 1024;

export class Barrier {
  /** Whether `flush` has work. */
  isDue = false;

  #guest;
  #isPromised = false;
  #isExposed = false;
  /** @type {{ start: number, end: number }[]} */
  #ranges = [];

  /** @param {Guest} guest */
  constructor(guest) {
    this.#guest = guest;
  }

  /** Makes the promise. The guest has not run yet. */
  promise() {
    this.#isPromised = !this.#isExposed && this.#guest.runtime("report_writes", 1) !== 0;
  }

  /**
   * The host may write to this range until the guest next runs.
   * @param {number} start
   * @param {number} length
   */
  touch(start, length) {
    if (!this.#isPromised) return;
    let end = start + length;
    if (this.#ranges.length === MOST_RANGES) {
      for (const range of this.#ranges.splice(0)) {
        start = Math.min(start, range.start);
        end = Math.max(end, range.end);
      }
    }
    this.#ranges.push({ start, end });
    this.isDue = true;
  }

  /** The host may write anywhere from now on. */
  expose() {
    this.#isExposed = true;
    this.isDue = this.#isPromised;
  }

  /** @param {boolean} endsViews whether the program runs next, and not only the collector */
  flush(endsViews) {
    const guest = this.#guest;
    if (this.#isExposed) {
      this.isDue = this.#isPromised = guest.runtime("report_writes", 0) !== 0;
      this.#ranges = [];
      return;
    }
    for (const { start, end } of this.#ranges)
      guest.runtime("wrote", guest.word(start), guest.word(end - start));
    if (!endsViews) return;
    this.#ranges = [];
    this.isDue = false;
  }
}
