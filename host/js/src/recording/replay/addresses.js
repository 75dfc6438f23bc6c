// The addresses in a recording, as names for places in a loose replay.
// docs/reference/recording-format.md has the rules.

/** Linkers leave the memory below this unused. */
const LOWEST = 1024n;

/** Objects, blocks and stacks move by multiples of this. */
const ALIGNMENT = 8n;

/** A write inside an object is placed by one of this many last addresses. */
const RECENT = 64;

export class Addresses {
  /** @type {Map<bigint, bigint>} from recorded addresses to the replay's */
  #given = new Map();
  /** @type {bigint[]} the last that were given */
  #recent = [];
  /** @type {Map<bigint, bigint>} the sizes of the buffers that the host has on loan */
  #buffers = new Map();
  /** @type {Set<string>} where the host has passed something that it was never given, and so passes numbers */
  #numeric = new Set();

  /**
   * Whether an integer from the guest can be the same as the recorded one.
   * @param {bigint} recorded
   * @param {bigint} actual
   * @param {number} memoryBytes
   */
  accept(recorded, actual, memoryBytes) {
    const couldBe = actual >= LOWEST && actual <= memoryBytes && recorded >= LOWEST;
    if (!couldBe || recorded % ALIGNMENT !== actual % ALIGNMENT) return recorded === actual;
    this.#given.set(recorded, actual);
    if (this.#recent.push(recorded) > RECENT) this.#recent.shift();
    return true;
  }

  /**
   * @param {bigint} buffer
   * @param {bigint} size
   */
  lend(buffer, size) {
    this.#buffers.set(buffer, size);
  }

  /**
   * The host has released a buffer, or with `isKept` given it to the guest.
   * @param {bigint} buffer
   * @param {boolean} isKept
   */
  endLoan(buffer, isKept) {
    if (!this.#buffers.delete(buffer) || isKept) return;
    this.#given.delete(buffer);
    this.#recent = this.#recent.filter((each) => each !== buffer);
  }

  /**
   * What stands for a value that is known to be an address.
   * @param {bigint} recorded
   */
  address(recorded) {
    return this.#given.get(recorded) ?? recorded;
  }

  /**
   * What stands for an integer that the host has passed.
   * @param {string} slot names a parameter of an export, or a result of an import
   * @param {bigint} recorded
   * @param {bigint} previous the value before it
   */
  value(slot, recorded, previous) {
    const size = this.#buffers.get(previous);
    // A buffer may have room for a final zero.
    const isLength = size === recorded || size === recorded + 1n;
    if (isLength || (recorded !== 0n && !this.#given.has(recorded))) this.#numeric.add(slot);
    return this.#numeric.has(slot) ? recorded : this.address(recorded);
  }

  /**
   * Where a write goes: to the same offset from the address that the host must have started from.
   * @param {bigint} recorded
   */
  place(recorded) {
    const base = this.#base(recorded);
    return this.address(base) + recorded - base;
  }

  /** @param {bigint} recorded */
  #base(recorded) {
    if (this.#recent.includes(recorded)) return recorded;
    for (const [start, size] of this.#buffers)
      if (start <= recorded && recorded < start + size) return start;
    if (this.#given.has(recorded)) return recorded;
    return this.#recent.reduce(
      (best, start) => (start < recorded && start > best ? start : best),
      0n,
    );
  }
}
