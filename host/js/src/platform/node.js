// Node. This uses the global `process`: importing "node:process" would open all three standard
// streams, which makes pipes non-blocking.

import { once } from "node:events";
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isatty } from "node:tty";

import { openDirectory } from "./directory.js";

/** @import { Platform } from "./platform.js" */

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** @type {Map<NodeJS.WriteStream, Promise<unknown>>} the streams that are full */
const drains = new Map();

/** @param {string | URL} place */
const isFetched = (place) => /^(https?|data|blob):/i.test(String(place));

/** @param {string | URL} place */
const toPath = (place) => (/^file:/i.test(String(place)) ? new URL(place) : place);

/** @type {Omit<Platform, "deferrer">} */
export const node = {
  read(place, signal) {
    return isFetched(place) ? fetch(place, { signal }) : readFile(toPath(place), { signal });
  },

  open(place) {
    if (isFetched(place)) return undefined;
    const fd = openSync(toPath(place), "r");
    return {
      readAt(offset, length) {
        const bytes = new Uint8Array(length);
        return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
      },
      close: () => closeSync(fd),
    };
  },

  // A recording holds all that the guest reads, so only its owner may read a new one.
  create(place) {
    const fd = openSync(toPath(place), "w", 0o600);
    return { write: (chunk) => writeFileSync(fd, chunk), close: () => closeSync(fd) };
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

  isTerminal: isatty,

  openDirectory: (place) => openDirectory(toPath(place)),

  block: (milliseconds) => void Atomics.wait(neverNotified, 0, 0, milliseconds),
};
