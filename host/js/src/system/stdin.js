// Standard input, as a file in memory. A stream is read to its end first: in a guest that has
// started no goroutine a read cannot park, and "try again" would pass for the end of the input.

import { File, OpenFile } from "@bjorn3/browser_wasi_shim";
import { toBytes } from "../guest/memory.js";
import { isData } from "../options.js";

/** @import { Data, Input } from "../options.js" */

/**
 * Not every browser can iterate over a stream.
 * @param {ReadableStream<Data>} stream
 */
async function* chunksOf(stream) {
  const reader = stream.getReader();
  try {
    for (let next; !(next = await reader.read()).done;) yield next.value;
  } finally {
    reader.releaseLock();
  }
}

/**
 * @param {Input} input
 * @param {AbortSignal | undefined} signal
 */
export async function openStdin(input, signal) {
  const chunks = [];
  for await (const chunk of isData(input)
    ? [input]
    : "getReader" in input
      ? chunksOf(input)
      : input) {
    signal?.throwIfAborted();
    chunks.push(new Uint8Array(toBytes(chunk)));
  }
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let filled = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, filled);
    filled += chunk.length;
  }
  return new OpenFile(new File(bytes.buffer, { readonly: true }));
}
