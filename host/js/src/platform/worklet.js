// An AudioWorklet, which has no tasks to ask for, no timers, and no clock but the date. Its processor's calls of `tick`
// stand in for the event loop.

import { web } from "./web.js";

export const isWorklet = () => "AudioWorkletGlobalScope" in globalThis;

/** @type {Set<{ due: number, callback: () => void }>} */
const timers = new Set();
/** @type {(() => void)[]} */
const tasks = [];
let [date, elapsed] = [Date.now(), 0];

/** @type {import("../options.js").Clock} */
const clock = {
  // The date may be set back.
  now() {
    const before = date;
    date = Date.now();
    return (elapsed += Math.max(date - before, 0));
  },
  setTimeout(callback, milliseconds) {
    const timer = { due: clock.now() + milliseconds, callback };
    timers.add(timer);
    return timer;
  },
  clearTimeout: (timer) => void timers.delete(timer),
};

/** @type {import("./platform.js").Platform} */
export const worklet = {
  ...web,
  clock,
  deferrer: (callback) => () => void tasks.push(callback),
  // A block of 128 frames lasts 2.7 ms at 48 kHz.
  sliceMilliseconds: 1,
  read() {
    throw new TypeError("a worklet cannot fetch: post it the module's bytes, or a WebAssembly.Module");
  },
};

/**
 * In an AudioWorklet, fires the timers that are due and gives guests a time slice of up to a millisecond. Call it from
 * `process`. Anywhere else it does nothing, since the event loop does this.
 */
export function tick() {
  for (const timer of [...timers]) if (timer.due <= clock.now() && timers.delete(timer)) timer.callback();
  for (const task of tasks.splice(0)) task();
}
