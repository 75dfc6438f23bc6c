// How long spinning goroutines keep the event loop from the host's tasks. It runs on Node and in a page.

/**
 * @param {import("cowrt").App} app
 * @param {number} milliseconds
 * @returns {Promise<{ longest: number, typical: number }>} gaps between tasks, in microseconds
 */
export async function measureBlocks(app, milliseconds) {
  const { port1, port2 } = new MessageChannel();
  const message = () =>
    new Promise((resolve) => ((port1.onmessage = resolve), port2.postMessage(0)));
  const nextTask = "setImmediate" in globalThis ? () => new Promise(setImmediate) : message;
  app.sync.start_spinners();
  const gaps = [];
  for (let last = performance.now(), end = last + milliseconds; last < end;) {
    await nextTask();
    const now = performance.now();
    gaps.push(now - last);
    last = now;
  }
  app.close();
  port1.close();
  gaps.sort((a, b) => b - a);
  return {
    longest: Math.round(gaps[0] * 1000),
    typical: Math.round(gaps[gaps.length >> 1] * 1000),
  };
}
