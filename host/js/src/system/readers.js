// One way to take chunks from each kind of stream, and to let go of it in the middle of a read.

/** @import { Data, Stream } from "../options.js" */

/**
 * @typedef {object} Reader
 * @property {() => Promise<{ done?: boolean, value?: any }>} next
 * @property {() => void} release
 */

/**
 * Node's own iterator cannot be stopped while it waits, and would keep the process alive for `process.stdin`.
 * @param {import("node:stream").Readable} stream
 * @returns {Reader}
 */
function nodeReader(stream) {
  /** @type {Data[]} */
  const chunks = [];
  /** @type {((value?: unknown) => void) | undefined} */
  let wake;
  const onChange = () => wake?.();
  /** @param {Data} chunk */
  function onData(chunk) {
    chunks.push(chunk);
    stream.pause();
    onChange();
  }
  const listeners = Object.entries({ data: onData, end: onChange, error: onChange, close: onChange });
  stream.pause();
  for (const [event, listener] of listeners) stream.on(event, listener);
  return {
    async next() {
      while (chunks.length === 0) {
        if (stream.readableEnded) return { done: true };
        if (stream.destroyed || stream.errored) throw stream.errored ?? new Error("the stream was closed before its end");
        stream.resume();
        await new Promise((resolve) => (wake = resolve));
      }
      return { value: chunks.shift() };
    },
    release() {
      for (const [event, listener] of listeners) stream.off(event, listener);
      // A paused stream reads ahead. Only a fresh pause stops that.
      stream.resume().pause();
    },
  };
}

/**
 * @param {Stream} stream
 * @returns {Reader}
 */
export function readerOf(stream) {
  if ("readableEnded" in stream) return nodeReader(/** @type {any} */ (stream));
  // Not every browser can iterate over a stream.
  if ("getReader" in stream) {
    const reader = stream.getReader();
    return { next: () => reader.read(), release: () => reader.releaseLock() };
  }
  const iterator = stream[Symbol.asyncIterator]();
  // The guest is done with it, so nobody is left to tell of a failure.
  return { next: () => iterator.next(), release: () => void Promise.resolve().then(() => iterator.return?.()).catch(() => {}) };
}
