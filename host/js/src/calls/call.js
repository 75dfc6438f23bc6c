// One call of an export: its arguments on their way in, and its result on its way out.

import { Handle, Loan, loanFor } from "../guest/handle.js";
import { snapshot, unsigned } from "../guest/memory.js";
import { isData } from "../options.js";

/** @import { Entry, Guest } from "../guest/guest.js" */
/** @import { CallOptions } from "../options.js" */

/**
 * Whether the export can take these as they are.
 * @param {Entry} entry
 * @param {readonly unknown[]} args
 */
export function arePlain(entry, args) {
  for (let index = 0; index < args.length; index++) {
    if (typeof args[index] === "object" || typeof args[index] === "string") return false;
  }
  return args.length >= entry.arity;
}

export class Call {
  /** @type {readonly unknown[]} as the guest takes them, once they are lowered */
  args;
  /** When its time limit passes. */
  limit = Infinity;
  /** When the host stops wanting the result, which an abort brings forward. */
  deadline = Infinity;
  /** The milliseconds that it has run since its limit, because it could not be ended. */
  overrun = 0;
  /** Its goroutine, once it is pending. */
  goroutine = 0n;
  /** @type {{ resolve(value: unknown): void, reject(reason: unknown): void } | undefined} */
  waiter;

  #guest;
  #returns;
  /** @type {Loan[]} */
  #loans = [];
  /** Whether each string's and each array's address is followed by its length. */
  #passesLengths = false;

  /**
   * @param {Guest} guest
   * @param {Entry} entry
   * @param {readonly unknown[]} args
   * @param {number} mode
   * @param {CallOptions["returns"]} returns
   */
  constructor(guest, entry, args, mode, returns) {
    this.#guest = guest;
    this.#returns = returns;
    this.entry = entry;
    this.args = args;
    this.mode = mode;
    if (arePlain(entry, args)) return;
    const copies = args.filter(isData).length;
    this.#passesLengths = args.length + copies === entry.arity;
    if (!this.#passesLengths && args.length !== entry.arity) {
      const lengths = copies > 0 ? `, or ${args.length + copies} with lengths` : "";
      throw new TypeError(
        `${entry.name} takes ${entry.arity} arguments, and got ${args.length}${lengths}`,
      );
    }
    const loans = args.filter((arg) => arg instanceof Handle).map((arg) => loanFor(guest, arg));
    this.#loans = loans.map((loan) => loan.retain());
    this.args = args.map((arg) => (arg instanceof Handle ? guest.word(arg.address) : arg));
  }

  /** For a call that starts later. */
  snapshot() {
    this.args = this.args.map(snapshot);
  }

  /** Copies strings and bytes into the guest. */
  lower() {
    if (arePlain(this.entry, this.args)) return;
    const guest = this.#guest;
    // A view of the guest's own memory would not outlast the copy of an earlier argument.
    const own = guest.port && guest.memory.data.buffer;
    if (this.args.some((arg) => ArrayBuffer.isView(arg) && arg.buffer === own)) this.snapshot();
    const lowered = [];
    for (const arg of this.args) {
      if (!isData(arg)) {
        lowered.push(arg);
        continue;
      }
      const loan = Loan.buffer(guest, arg);
      this.#loans.push(loan);
      lowered.push(guest.word(loan.address));
      if (this.#passesLengths) lowered.push(guest.word(loan.length ?? 0));
    }
    this.args = lowered;
  }

  /** @param {any} result what the export has just returned */
  lift(result) {
    const returns = this.#returns;
    if (returns === undefined) return result;
    if (typeof returns === "function") return returns(result, this.#guest.userMemory);
    if (returns === "unsigned") return typeof result === "bigint" ? BigInt.asUintN(64, result) : unsigned(result);
    if (unsigned(result) === 0) return null;
    return returns === "string"
      ? this.#guest.memory.string(result)
      : new Handle(Loan.pin(this.#guest, result));
  }

  /** The guest is done with the arguments. */
  release() {
    for (let loan; (loan = this.#loans.pop());) loan.release();
  }
}
