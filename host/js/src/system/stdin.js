// Standard input, as a file in memory. A stream is read to its end first: in a guest that has
// started no goroutine a read cannot park, and "try again" would pass for the end of the input.

import { toBytes } from "../guest/memory.js";
import { isData } from "../options.js";
import { Node } from "./files/memory.js";
import { Type } from "./files/volume.js";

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
  const file = new Node(Type.FILE);
  for await (const chunk of isData(input) ? [input] : "getReader" in input ? chunksOf(input) : input) {
    signal?.throwIfAborted();
    file.write(toBytes(chunk), undefined);
  }
  return file;
}
