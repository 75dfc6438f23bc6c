// Pages and workers.

import { createDecoder } from "./text.js";

/** @import { Platform } from "./platform.js" */

/** The console takes lines; one that never ends is cut at this length. */
const LONGEST_LINE = 1 << 16;

/** @type {Platform} */
export const web = {
  // Unlike timers, messages are neither clamped nor throttled in a background tab. Unlike
  // `scheduler.yield`, they do not overtake the page's own tasks.
  deferrer(callback) {
    const channel = new MessageChannel();
    channel.port1.onmessage = callback;
    return () => channel.port2.postMessage(null);
  },

  read: (place, signal) => fetch(place, { signal }),

  open: () => undefined,

  isTerminal: () => true,

  openDirectory() {
    throw new TypeError("there are no directories here: give files");
  },

  create() {
    throw new TypeError("there are no files here: give a function");
  },

  output(fd) {
    const decoder = createDecoder();
    const print = (/** @type {string} */ line) => console[fd === 1 ? "log" : "error"](line);
    let rest = "";
    function flush() {
      if (rest !== "") print(rest);
      rest = "";
    }
    /** @param {Uint8Array} chunk */
    function write(chunk) {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      lines.forEach(print);
      if (rest.length > LONGEST_LINE) flush();
    }
    return Object.assign(write, { flush });
  },

  // A page cannot sleep, so the caller spins.
  block() {},
};
