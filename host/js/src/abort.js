// Listens to abort signals. However many calls share a signal, it gets one listener: signals search
// their listeners at each change, and Node warns of more than ten.

/** @type {WeakMap<AbortSignal, Set<() => void>>} */
const callbacksOf = new WeakMap();

/** @this {AbortSignal} */
function dispatch() {
  for (const callback of callbacksOf.get(this) ?? []) callback();
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} callback
 * @returns {() => void} stops listening
 */
export function onAbort(signal, callback) {
  const callbacks = callbacksOf.get(signal) ?? new Set();
  callbacksOf.set(signal, callbacks.add(callback));
  signal.addEventListener("abort", dispatch);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener("abort", dispatch);
  };
}

/**
 * Settles as `promise` does, unless the signal aborts first.
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal | undefined} signal
 * @returns {Promise<T>}
 */
export function unlessAborted(promise, signal) {
  if (signal === undefined) return promise;
  return new Promise((resolve, reject) => {
    const settled = promise.then(resolve, reject);
    signal.throwIfAborted();
    settled.then(onAbort(signal, () => reject(signal.reason)));
  });
}
