// WASI's `poll_oneoff`. Every descriptor is always ready. A guest waits here only if its scheduler
// cannot take the wait over.

import { wasi } from "@bjorn3/browser_wasi_shim";
import { EVENT_BYTES, SUBSCRIPTION_BYTES } from "../abi.js";

/** @import { Fd } from "@bjorn3/browser_wasi_shim" */
/** @import { System } from "./system.js" */

/** Far more than a program has descriptors, and few enough for the host to hold. */
const MOST_SUBSCRIPTIONS = 1 << 16;

/**
 * @param {DataView} data
 * @param {number} at
 * @param {(Fd | undefined)[]} fds
 * @param {number} now
 * @returns {{ userdata: bigint, type: number, error: number, due: number }}
 */
function readSubscription(data, at, fds, now) {
  const [userdata, type] = [data.getBigUint64(at, true), data.getUint8(at + 8)];
  const id = data.getUint32(at + 16, true);
  if (type !== wasi.EVENTTYPE_CLOCK)
    return { userdata, type, error: fds[id] ? 0 : wasi.ERRNO_BADF, due: now };
  const time = Number(data.getBigUint64(at + 24, true)) / 1e6;
  const isAbsolute = data.getUint16(at + 40, true) & wasi.SUBCLOCKFLAGS_SUBSCRIPTION_CLOCK_ABSTIME;
  const origin = id === wasi.CLOCKID_REALTIME ? Date.now() : now;
  return { userdata, type, error: 0, due: now + (isAbsolute ? time - origin : time) };
}

/**
 * @param {System} system
 * @param {(Fd | undefined)[]} fds
 * @returns {(subscriptions: number, events: number, count: number, done: number) => number}
 */
export function createPoll(system, fds) {
  const { memory } = system.guest;
  return (subscriptions, events, count, done) => {
    if (count === 0 || count > MOST_SUBSCRIPTIONS) return wasi.ERRNO_INVAL;
    const first = memory.offset(subscriptions, count * SUBSCRIPTION_BYTES);
    const now = system.now();
    const wanted = Array.from({ length: count }, (_, index) =>
      readSubscription(memory.data, first + index * SUBSCRIPTION_BYTES, fds, now),
    );
    const soonest = wanted.reduce((least, { due }) => Math.min(least, due), Infinity);
    if (soonest > now) system.blockUntil(soonest);
    const ready = wanted.filter(({ due }) => due <= Math.max(now, soonest));
    memory.view(events, ready.length * EVENT_BYTES).fill(0);
    ready.forEach(({ userdata, error, type }, index) => {
      new wasi.Event(userdata, error, type).write_bytes(memory.data, events + index * EVENT_BYTES);
    });
    memory.data.setUint32(memory.offset(done, 4), ready.length, true);
    return wasi.ERRNO_SUCCESS;
  };
}
