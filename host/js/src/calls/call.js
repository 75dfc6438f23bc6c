// One call of an export: its arguments on their way in, and its result on its way out.

import { Handle, Loan, loanFor } from "../guest/handle.js";
import { snapshot, unsigned } from "../guest/memory.js";
import { checkAddress, fits, holdsAddress } from "../guest/values.js";
import { isData } from "../options.js";

/** @import { Entry, Guest } from "../guest/guest.js" */
/** @import { CallOptions, Data } from "../options.js" */

/**
 * Whether the export can take these as they are.
 * @param {Entry} entry
 * @param {readonly unknown[]} args
 */
export function arePlain(entry, args) {
  let numbers = 0;
  while (numbers < args.length && typeof args[numbers] === "number") numbers++;
  return (numbers === args.length && numbers === entry.numbers) || allFit(entry, args);
}

/** @type {(entry: Entry, args: readonly unknown[]) => boolean} */
function allFit({ params }, args) {
  for (let index = 0; index < args.length; index++) if (!fits(params[index], args[index])) return false;
  return args.length === params.length;
}

/**
 * Checks the arguments. If there are fewer than parameters, each string or array also stands for its length.
 * @param {Entry} entry
 * @param {readonly unknown[]} args
 * @param {number} wordType
 * @returns {boolean[]} for each, whether the guest is to get its address
 */
function match({ name, params }, args, wordType) {
  const copies = args.filter(isData).length;
  function miscount() {
    const lengths = copies > 0 ? `, or ${args.length + copies} with lengths` : "";
    return new TypeError(`${name} takes ${params.length} arguments, and got ${args.length}${lengths}`);
  }
  if (args.length > params.length || args.length + copies < params.length) throw miscount();
  let next = 0;
  const byAddress = Array.from(args, (arg, index) => {
    const type = params[next++];
    if (fits(type, arg)) return false;
    checkAddress(type, wordType, arg, () => `argument ${index + 1} of ${name}`);
    if (isData(arg) && args.length < params.length && !holdsAddress(params[next++], wordType)) throw miscount();
    return true;
  });
  if (next !== params.length) throw miscount();
  return byAddress;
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
  /** @type {boolean[] | undefined} for each argument, whether it has yet to be copied into the guest */
  #isCopied;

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
    const byAddress = match(entry, args, guest.wordType);
    /** @type {(arg: unknown, index: number) => arg is Handle} */
    const isLent = (arg, index) => byAddress[index] && arg instanceof Handle;
    const loans = args.filter(isLent).map((arg) => loanFor(guest, arg));
    this.#loans = loans.map((loan) => loan.retain());
    this.args = args.map((arg, index) => (isLent(arg, index) ? guest.word(arg.address) : arg));
    this.#isCopied = args.map((arg, index) => byAddress[index] && isData(arg));
  }

  /** For a call that starts later. */
  snapshot() {
    this.args = this.args.map((arg, index) => (this.#isCopied?.[index] ? snapshot(arg) : arg));
  }

  /** Copies strings and bytes into the guest. */
  lower() {
    const isCopied = this.#isCopied;
    if (isCopied === undefined) return;
    const guest = this.#guest;
    // A view of the guest's own memory would not outlast the copy of an earlier argument.
    const own = guest.port && guest.memory.data.buffer;
    if (this.args.some((arg) => ArrayBuffer.isView(arg) && arg.buffer === own)) this.snapshot();
    const passesLengths = this.args.length < this.entry.params.length;
    const lowered = [];
    for (const [index, arg] of this.args.entries()) {
      if (!isCopied[index]) {
        lowered.push(arg);
        continue;
      }
      const loan = Loan.buffer(guest, /** @type {Data} */ (arg));
      this.#loans.push(loan);
      lowered.push(guest.word(loan.address));
      if (passesLengths) lowered.push(guest.word(loan.length ?? 0));
    }
    this.args = lowered;
    this.#isCopied = undefined;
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
