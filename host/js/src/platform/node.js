// Node. This uses the global `process`: importing "node:process" would open all three standard
// streams, which makes pipes non-blocking.

import { once } from "node:events";
import { readFile } from "node:fs/promises";

/** @import { Platform } from "./platform.js" */

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** @type {Map<NodeJS.WriteStream, Promise<unknown>>} the streams that are full */
const drains = new Map();

/** @type {Platform} */
export const node = {
  // Node delivers a thousand messages of a MessageChannel before it looks at its timers.
  deferrer: (callback) => () => void setImmediate(callback),

  read(place, signal) {
    if (/^(https?|data|blob):/i.test(String(place))) return fetch(place, { signal });
    return readFile(/^file:/i.test(String(place)) ? new URL(place) : place, { signal });
  },

  // The process's own streams keep the guest's output in order with the host's.
  output: (fd) => (chunk) => {
    const stream = fd === 1 ? process.stdout : process.stderr;
    if (!stream.write(chunk) && !drains.has(stream)) {
      drains.set(
        stream,
        once(stream, "drain").finally(() => drains.delete(stream)),
      );
    }
    return drains.get(stream);
  },

  block: (milliseconds) => void Atomics.wait(neverNotified, 0, 0, milliseconds),
};
