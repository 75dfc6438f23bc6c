// What a guest has of the outside world, whichever imports it reaches that by.

import { isThenable } from "../calls/imports.js";
import { LOOK_MILLISECONDS } from "../calls/watchdog.js";
import { importError, reportOf } from "../guest/failure.js";
import { toBytes } from "../guest/memory.js";
import { isData } from "../options.js";
import { withText } from "./chunks.js";
import { InputStream } from "./stdin.js";

/** @import { Driver } from "../calls/driver.js" */
/** @import { Watchdog } from "../calls/watchdog.js" */
/** @import { Guest } from "../guest/guest.js" */
/** @import { Options } from "../options.js" */
/** @import { Platform } from "../platform/platform.js" */

/**
 * @typedef {object} System
 * @property {Guest} guest
 * @property {readonly string[]} args
 * @property {Record<string, string | undefined>} env
 * @property {() => number} now monotonic milliseconds
 * @property {(deadline: number) => void} blockUntil holds up the thread
 * @property {(name: "stdin" | "stdout" | "stderr") => boolean} isTerminal
 * @property {Uint8Array | InputStream} stdin
 * @property {(chunk: Uint8Array) => void} stdout
 * @property {(chunk: Uint8Array) => void} stderr
 */

/**
 * @param {{ guest: Guest, driver: Driver, watchdog: Watchdog, platform: Platform }} parts
 * @param {Options} options
 * @returns {System}
 */
export function createSystem({ guest, driver, watchdog, platform }, options) {
  /** @param {"stdout" | "stderr"} name */
  function output(name) {
    /** @type {ReturnType<Platform["output"]>} */
    const sink = options[name]
      ? withText(options[name])
      : platform.output(name === "stdout" ? 1 : 2);
    if (options[name] === undefined) guest.onEnd(() => sink.flush?.());
    /** @type {unknown} */
    let awaited;
    return (/** @type {Uint8Array} */ chunk) => {
      if (chunk.length === 0) return guest.notePanic();
      const result = sink(chunk);
      if (!isThenable(result) || result === awaited) return;
      awaited = result;
      driver.deferUntil(
        Promise.resolve(result).catch((reason) => guest.end(importError(name, reason))),
      );
    };
  }

  const stderr = output("stderr");
  driver.onUnreported = (failure) => {
    try {
      stderr(toBytes(reportOf(failure)));
    } catch {
      // There is nowhere else to say it, and `closed` has it.
    }
  };

  /** @type {System["isTerminal"]} */
  function isTerminal(name) {
    if (name === "stdin") return Object(stdin).isTTY === true;
    return options[name] !== undefined || platform.isTerminal(name === "stdout" ? 1 : 2);
  }

  const { stdin = "" } = options;
  return {
    guest,
    args: options.args ?? ["app.wasm"],
    env: { ...options.env },
    now: () => watchdog.now(),
    blockUntil(deadline) {
      for (let left; (left = deadline - watchdog.now()) > 0;) {
        // A clock of the user's need not move while the thread sleeps.
        if (options.clock === undefined) platform.block(Math.min(left, LOOK_MILLISECONDS));
      }
    },
    isTerminal: (name) => options.terminal ?? isTerminal(name),
    stdin: isData(stdin) ? toBytes(stdin) : new InputStream(stdin, guest, driver),
    stdout: output("stdout"),
    stderr,
  };
}
