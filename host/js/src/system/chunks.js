// Output is bytes, but `text += chunk` should give text, as it does with one of Node's streams.

import { createDecoder } from "../platform/text.js";

/** @import { Sink } from "../options.js" */

/** The most bytes of a character that can lie in earlier chunks. */
const CARRIED_BYTES = 3;

/**
 * Gives each chunk a `toString` that decodes UTF-8. A character belongs to the chunk that ends it.
 * @param {Sink} sink
 * @returns {Sink}
 */
export function withText(sink) {
  /** @type {number[]} */
  let last = [];
  return (chunk) => {
    const before = last;
    last = [...before, ...chunk.subarray(-CARRIED_BYTES)].slice(-CARRIED_BYTES);
    function toString() {
      const decoder = createDecoder();
      decoder.decode(Uint8Array.from(before), { stream: true });
      return decoder.decode(chunk, { stream: true });
    }
    return sink(Object.defineProperty(chunk, "toString", { value: toString }));
  };
}
