// The system as a replayed guest has it: every answer comes from the recording, and the only effect
// is on standard output and error.

import { areEqual, littleEndian, store } from "../bytes.js";
import { Kind } from "../format/events.js";
import { MONOTONIC } from "../recorder.js";

/** @import { SystemCall } from "../system.js" */
/** @import { Script } from "./script.js" */

export class World {
  #script;
  #outputs;
  /** @type {Map<bigint, bigint>} */
  #clocks = new Map();
  /** @type {(bigint | undefined)[]} the descriptors that standard output and error now have */
  #streams = [1n, 2n];

  /**
   * @param {Script} script
   * @param {((chunk: Uint8Array) => void)[]} outputs standard output and error
   */
  constructor(script, outputs) {
    this.#script = script;
    this.#outputs = outputs;
  }

  /**
   * Answers a system call, and gives its result.
   * @param {Uint8Array} memory
   * @param {string} name
   * @param {SystemCall} call
   * @param {bigint[]} args
   */
  answer(memory, name, call, args) {
    const script = this.#script;
    const { next } = script;
    const isSame = next.kind === Kind.SYSTEM && next.name === name;
    if (call.role === "now") return this.#read(MONOTONIC);
    if (call.role === "clock" && !isSame)
      return (store(memory, args[2], littleEndian(this.#read(args[0]), 8)), 0n);
    const inputs = call.inputs(memory, args);
    const [result, ...recorded] = next.numbers;
    if (!isSame || !areEqual(recorded, inputs))
      throw script.diverged({ kind: Kind.SYSTEM, name, numbers: [0n, ...inputs] });
    if (call.hasSucceeded(result)) {
      if (!call.restore(memory, args, result, next.bytes)) {
        throw script.diverged("the same, but with no room in memory for what it gave");
      }
      this.#followStreams(memory, call, args);
    }
    script.take();
    return result;
  }

  /** @param {bigint} id a clock's */
  #read(id) {
    const script = this.#script;
    const { kind, numbers } = script.next;
    if (kind !== Kind.CLOCK || numbers[0] !== id)
      throw script.diverged({ kind: Kind.CLOCK, numbers: [id] });
    const now = BigInt.asUintN(64, (this.#clocks.get(id) ?? 0n) + script.take().numbers[1]);
    this.#clocks.set(id, now);
    return now;
  }

  /**
   * Repeats a write to standard output or error, wherever the guest has moved those.
   * @param {Uint8Array} memory
   * @param {SystemCall} call
   * @param {bigint[]} args
   */
  #followStreams(memory, call, args) {
    const [from, to] = args;
    this.#streams = this.#streams.map((fd, stream) => {
      if (call.role === "write" && fd === from) this.#outputs[stream](call.taken(memory, args));
      if (call.role === "renumber" && (fd === from || fd === to))
        return fd === from ? to : undefined;
      return call.role === "close" && fd === from ? undefined : fd;
    });
  }

  /**
   * Carries out a call of the runtime's diagnostics, which read the clock and write.
   * @param {Uint8Array} memory
   * @param {SystemCall} call
   * @param {bigint[]} args
   */
  aside(memory, call, args) {
    const now = BigInt(Math.round(performance.now() * 1e6));
    if (call.role === "clock") store(memory, args[2], littleEndian(now, 8));
    if (call.role === "write") {
      if (args.length === 4) store(memory, args[3], littleEndian(call.inputs(memory, args)[1], 4));
      this.#outputs[1](call.taken(memory, args));
    }
    return call.role === "now" ? now : 0n;
  }
}
