// WASI preview 1 on @bjorn3/browser_wasi_shim, also on Node: node:wasi can neither hand output to
// a function nor poll without blocking. What is replaced here, the shim gets wrong for us.

import { ConsoleStdout, WASI, wasi } from "@bjorn3/browser_wasi_shim";
import { VECTOR_BYTES } from "../abi.js";
import { toBytes } from "../guest/memory.js";
import { toNanoseconds } from "../guest/port.js";
import { createPoll } from "./poll.js";

/** @import { Fd } from "@bjorn3/browser_wasi_shim" */
/** @import { Memory } from "../guest/memory.js" */
/** @import { System } from "./system.js" */

/** @typedef {(...args: any[]) => unknown} SystemCall */

/** POSIX's `IOV_MAX`. */
const MOST_VECTORS = 1024;

/**
 * The shim makes an object for each vector, however many are claimed, and cuts short one that
 * leaves memory.
 * @param {Memory} memory
 * @param {SystemCall} transfer
 * @returns {SystemCall}
 */
function checkVectors(memory, transfer) {
  return (fd, vectors, count, ...rest) => {
    if (count > MOST_VECTORS) return wasi.ERRNO_INVAL;
    const first = memory.offset(vectors, count * VECTOR_BYTES);
    const { data } = memory;
    for (let at = first; at < first + count * VECTOR_BYTES; at += VECTOR_BYTES) {
      memory.offset(data.getUint32(at, true), data.getUint32(at + 4, true));
    }
    return transfer(fd, vectors, count, ...rest);
  };
}

/**
 * The shim takes the addresses past 2 GiB, which arrive negative, as they come.
 * @param {SystemCall} call
 * @returns {SystemCall}
 */
function withUnsignedArguments(call) {
  return (...args) => call(...args.map((arg) => (typeof arg === "number" ? arg >>> 0 : arg)));
}

/**
 * @param {System} system
 * @param {Fd} stdin
 * @param {Fd | undefined} root
 * @returns {Record<string, SystemCall>}
 */
export function wasiImports(system, stdin, root) {
  const { guest } = system;
  const { memory } = guest;
  const env = Object.entries(system.env).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${value}`,
  );
  const fds = [
    stdin,
    new ConsoleStdout(system.stdout),
    new ConsoleStdout(system.stderr),
    ...(root ? [root] : []),
  ];
  // Unless it is told not to, it logs.
  const shim = new WASI([...system.args], env, fds, { debug: false });
  const live = {
    get buffer() {
      return memory.data.buffer;
    },
  };
  shim.inst = { exports: { memory: /** @type {WebAssembly.Memory} */ (live) } };
  const own = shim.wasiImport;

  /** @type {Record<string, SystemCall>} */
  const calls = {
    ...own,
    // The shim counts UTF-16 units, and then writes UTF-8.
    args_sizes_get(count, size) {
      const bytes = shim.args.reduce((sum, arg) => sum + toBytes(arg).length + 1, 0);
      memory.data.setUint32(memory.offset(count, 4), shim.args.length, true);
      memory.data.setUint32(memory.offset(size, 4), bytes, true);
      return wasi.ERRNO_SUCCESS;
    },
    // The shim takes one subscription, to a clock, and misreads its flags.
    poll_oneoff: createPoll(system, fds),
    random_get: (start, bytes) => own.random_get(memory.offset(start, bytes), bytes),
    proc_exit: (status) => guest.exit(status | 0),
  };
  for (const name of ["fd_read", "fd_pread", "fd_write", "fd_pwrite"])
    calls[name] = checkVectors(memory, own[name]);
  // The shim throws.
  for (const name of ["proc_raise", "sock_accept", "sock_recv", "sock_send", "sock_shutdown"]) {
    calls[name] = () => wasi.ERRNO_NOTSUP;
  }
  for (const name in calls) calls[name] = withUnsignedArguments(calls[name]);

  // Slices and timers need the guest on the loop's clock, which also stands in for processor time.
  const readWallClock = calls.clock_time_get;
  calls.clock_time_get = (id, precision, time) => {
    if (id === wasi.CLOCKID_REALTIME) return readWallClock(id, precision, time);
    if (id >>> 0 > wasi.CLOCKID_THREAD_CPUTIME_ID) return wasi.ERRNO_INVAL;
    memory.data.setBigUint64(memory.offset(time, 8), toNanoseconds(system.now()), true);
    return wasi.ERRNO_SUCCESS;
  };
  return calls;
}
