// How long spinning goroutines keep the event loop from the host's tasks. It runs on Node and in a page.

const SPIN_MILLISECONDS = 2000;

/**
 * @param {import("cowrt").App} app
 * @returns {Promise<number[]>} the gaps between tasks, in microseconds
 */
export async function measureBlocks(app) {
  const { port1, port2 } = new MessageChannel();
  const message = () => new Promise((resolve) => ((port1.onmessage = resolve), port2.postMessage(0)));
  const nextTask = "setImmediate" in globalThis ? () => new Promise(setImmediate) : message;
  app.sync.start_spinners();
  const gaps = [];
  for (let last = performance.now(), end = last + SPIN_MILLISECONDS; last < end; ) {
    await nextTask();
    const now = performance.now();
    gaps.push((now - last) * 1000);
    last = now;
  }
  app.close();
  port1.close();
  return gaps;
}
