// WASI preview 1, also on Node: node:wasi can neither hand output to a function nor poll without blocking.

import { toBytes } from "../guest/memory.js";
import { toNanoseconds } from "../guest/port.js";
import { Refusal, errno, refuse } from "./errno.js";
import { Descriptors, descriptorCalls, mount } from "./files/descriptors.js";
import { Node } from "./files/memory.js";
import { pathCalls } from "./files/paths.js";
import { writeSize } from "./files/records.js";
import { Type, toTimestamp } from "./files/volume.js";
import { REALTIME, createPoll } from "./poll.js";

/** @import { Memory } from "../guest/memory.js" */
/** @import { Volume } from "./files/volume.js" */
/** @import { System } from "./system.js" */

/** @typedef {(...args: any[]) => unknown} SystemCall */

const LAST_CLOCK = 3;

/** `getRandomValues` gives no more at once. */
const MOST_RANDOM_BYTES = 1 << 16;

const UNSUPPORTED = ["fd_fdstat_set_rights", "proc_raise", "sock_accept", "sock_recv", "sock_send", "sock_shutdown"];

/**
 * The two calls by which a guest gets its arguments, or its variables.
 * @param {Memory} memory
 * @param {string} prefix
 * @param {readonly string[]} strings
 * @returns {Record<string, SystemCall>}
 */
function listCalls(memory, prefix, strings) {
  const items = strings.map((string) => toBytes(`${string}\0`));
  return {
    [`${prefix}_sizes_get`](count, size) {
      writeSize(memory, count, items.length);
      writeSize(memory, size, items.reduce((sum, item) => sum + item.length, 0));
    },
    [`${prefix}_get`](list, start) {
      for (const [index, item] of items.entries()) {
        writeSize(memory, list + 4 * index, start);
        start += memory.write(start, item);
      }
    },
  };
}

/**
 * Gives a call its numbers unsigned, and makes its result an error number.
 * @param {SystemCall} call
 * @returns {SystemCall}
 */
const withErrno = (call) => (...args) => {
  try {
    call(...args.map((arg) => (typeof arg === "number" ? arg >>> 0 : arg)));
    return 0;
  } catch (error) {
    if (error instanceof Refusal) return errno(error.code);
    throw error;
  }
};

/**
 * @param {System} system
 * @param {[string, Volume][]} mounts
 * @returns {Record<string, SystemCall>}
 */
export function wasiImports(system, mounts) {
  const { guest, stdin } = system;
  const { memory } = guest;
  const fds = new Descriptors();
  const typeOf = (/** @type {Parameters<System["isTerminal"]>[0]} */ name) => (system.isTerminal(name) ? Type.TERMINAL : Type.UNKNOWN);
  if (stdin instanceof Uint8Array) fds.add({ type: Type.FILE, reads: true, file: new Node(Type.FILE, stdin) });
  else fds.add({ type: typeOf("stdin"), reads: true, source: stdin });
  for (const name of /** @type {const} */ (["stdout", "stderr"])) {
    fds.add({ type: typeOf(name), writes: true, sink: system[name] });
  }
  for (const [path, volume] of mounts) mount(fds, path, volume);
  guest.onEnd(() => fds.closeAll());
  const env = Object.entries(system.env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));

  /** @type {(result: number, nanoseconds: bigint) => void} */
  const writeTime = (result, nanoseconds) => memory.data.setBigUint64(memory.offset(result, 8), nanoseconds, true);

  /** @type {Record<string, SystemCall>} */
  const calls = {
    ...listCalls(memory, "args", system.args),
    ...listCalls(memory, "environ", env),
    ...descriptorCalls(memory, fds),
    ...pathCalls(memory, fds),
    ...Object.fromEntries(UNSUPPORTED.map((name) => [name, () => refuse("ENOTSUP")])),
    poll_oneoff: createPoll(system, fds),
    clock_res_get(clock, result) {
      if (clock > LAST_CLOCK) refuse("EINVAL");
      writeTime(result, clock === REALTIME ? 1_000_000n : 5_000n);
    },
    random_get(start, length) {
      if (globalThis.crypto === undefined) refuse("ENOSYS");
      const bytes = memory.view(start, length);
      for (let at = 0; at < length; at += MOST_RANDOM_BYTES) crypto.getRandomValues(bytes.subarray(at, at + MOST_RANDOM_BYTES));
    },
    proc_exit: (status) => guest.exit(status | 0),
    sched_yield() {},
  };
  for (const name in calls) calls[name] = withErrno(calls[name]);

  // Slices and timers need the guest on the loop's clock, which also stands in for processor time. This call is the
  // commonest, so it has no wrapper.
  calls.clock_time_get = (clock, _precision, result) => {
    if (clock >>> 0 > LAST_CLOCK) return errno("EINVAL");
    writeTime(result, clock === REALTIME ? toTimestamp(Date.now()) : toNanoseconds(system.now()));
    return 0;
  };
  return calls;
}
