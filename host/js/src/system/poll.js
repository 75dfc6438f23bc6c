// WASI's `poll_oneoff`. Every descriptor is always ready, except a stream of input. A guest waits here only if its
// scheduler cannot take the wait over.

import { EVENT_BYTES, SUBSCRIPTION_BYTES } from "../abi.js";
import { errno, refuse } from "./errno.js";
import { writeSize } from "./files/records.js";
import { cannotWait } from "./stdin.js";

/** @import { Descriptors } from "./files/descriptors.js" */
/** @import { System } from "./system.js" */

export const REALTIME = 0;

/** The type of a subscription to a clock, and its flag for an absolute time. */
const [CLOCK, ABSOLUTE] = [0, 1];

/** The type of a subscription to input, and its event's flag for the end of that. */
const [READ, HANGUP] = [1, 1];

/** The runtime's probe of a descriptor has a time limit of up to this. */
const PROBE_MILLISECONDS = 1;

/** Far more than a program has descriptors, and few enough for the host to hold. */
const MOST_SUBSCRIPTIONS = 1 << 16;

/**
 * @param {DataView} data
 * @param {number} at
 * @param {Descriptors} fds
 * @param {number} now
 * @returns {{ userdata: bigint, type: number, error: number, due: number, source?: import("./stdin.js").InputStream }}
 */
function readSubscription(data, at, fds, now) {
  const [userdata, type] = [data.getBigUint64(at, true), data.getUint8(at + 8)];
  const id = data.getUint32(at + 16, true);
  if (type !== CLOCK) {
    if (!fds.has(id)) return { userdata, type, error: errno("EBADF"), due: now };
    const source = type === READ ? fds.get(id).source : undefined;
    return { userdata, type, error: 0, due: source?.poll() === false ? Infinity : now, source };
  }
  const time = Number(data.getBigUint64(at + 24, true)) / 1e6;
  const isAbsolute = data.getUint16(at + 40, true) & ABSOLUTE;
  const origin = id === REALTIME ? Date.now() : now;
  return { userdata, type, error: 0, due: now + (isAbsolute ? time - origin : time) };
}

/**
 * @param {System} system
 * @param {Descriptors} fds
 * @returns {(subscriptions: number, events: number, count: number, done: number) => void}
 */
export function createPoll(system, fds) {
  const { memory } = system.guest;
  return (subscriptions, events, count, done) => {
    if (count === 0 || count > MOST_SUBSCRIPTIONS) refuse("EINVAL");
    const first = memory.offset(subscriptions, count * SUBSCRIPTION_BYTES);
    const now = system.now();
    const wanted = Array.from({ length: count }, (_, index) =>
      readSubscription(memory.data, first + index * SUBSCRIPTION_BYTES, fds, now),
    );
    const soonest = wanted.reduce((least, { due }) => Math.min(least, due), Infinity);
    // No input can arrive while this holds the thread.
    const awaitsInput = wanted.some(({ due }) => due === Infinity);
    if (awaitsInput && soonest > now + PROBE_MILLISECONDS) throw cannotWait();
    if (!awaitsInput && soonest > now) system.blockUntil(soonest);
    const ready = wanted.filter(({ due }) => due <= Math.max(now, soonest));
    memory.view(events, ready.length * EVENT_BYTES).fill(0);
    ready.forEach(({ userdata, error, type, source }, index) => {
      const at = events + index * EVENT_BYTES;
      memory.data.setBigUint64(at, userdata, true);
      memory.data.setUint16(at + 8, error, true);
      memory.data.setUint8(at + 10, type);
      memory.data.setBigUint64(at + 16, BigInt(source?.size ?? 0), true);
      memory.data.setUint16(at + 24, source?.size === 0 ? HANGUP : 0, true);
    });
    writeSize(memory, done, ready.length);
  };
}
