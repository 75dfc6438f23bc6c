// Turns the ways in which a guest ends into errors.

import {
  ExitError,
  FatalError,
  ImportError,
  TimeoutError,
  TrapError,
  messageOf,
} from "../errors.js";

/** The runtime's ways into a goroutine, which are no calls of the program's. */
const DRIVER_FRAME =
  /\bcowrt(_runtime::(driver|protocol)::|\.(enter|resume|call_export|export|seal|dispatch|pause)\b)/;

const PANIC_FRAMES = 100;

/** What a Rust program that has panicked exits with elsewhere. */
const PANIC_STATUS = 101;

/**
 * The wasm frames of an error's stack. V8 writes `at name (place)`, and other engines `name@place`.
 * @param {unknown} thrown
 */
export function wasmFrames(thrown) {
  const lines = thrown instanceof Error ? String(thrown.stack).split("\n") : [];
  return lines
    .filter((line) => line.includes("wasm-function[") && !DRIVER_FRAME.test(line))
    .map((line) => line.replace(/^\s*at /, ""));
}

/** @param {unknown} thrown what the engine threw out of the guest */
export function trapError(thrown) {
  let message = "uncaught exception";
  if (thrown instanceof WebAssembly.RuntimeError) message = `trap: ${thrown.message}`;
  // The standard leaves open which error an overflow is, but the engine throws no other.
  else if (thrown instanceof Error) message = `stack overflow: ${thrown.message}`;
  return Object.assign(new TrapError(message, { cause: thrown }), {
    guestStack: wasmFrames(thrown),
  });
}

/**
 * @param {string} name
 * @param {unknown} thrown
 */
export function importError(name, thrown) {
  const error = new ImportError(`the import ${name} failed: ${messageOf(thrown)}`, {
    cause: thrown,
  });
  const [own, engines] = [wasmFrames(error), wasmFrames(thrown)];
  error.guestStack = own.length > 0 ? own : engines;
  return error;
}

/**
 * @param {number} status
 * @param {string[]} report the lines that the guest left, if the condition was fatal
 */
export function exitError(status, [cause, ...guestStack]) {
  if (cause === undefined) return new ExitError(status);
  return Object.assign(new FatalError(status, cause.replace(/^cowrt: /, "")), { guestStack });
}

/**
 * The guest is in its panic hook, and the engine's stack is still whole.
 * @param {string[]} report the lines that it has left
 */
export function panicError(report) {
  // Only V8 and JavaScriptCore have the limit, and their default of 10 hardly covers the host's own frames.
  const engine = /** @type {{ stackTraceLimit?: number }} */ (/** @type {unknown} */ (Error));
  const limit = engine.stackTraceLimit;
  engine.stackTraceLimit = PANIC_FRAMES;
  const frames = wasmFrames(new Error());
  engine.stackTraceLimit = limit;
  const own = frames.findLastIndex((frame) => frame.includes("core::panicking::"));
  const guestStack = frames.slice(own + 1);
  return Object.assign(new FatalError(PANIC_STATUS, report.join("\n")), { guestStack });
}

/**
 * What to print of an end that no caller learns of. An exit says what it has to by itself, and the
 * host knows that it has closed the guest.
 * @param {Error} failure
 */
export function reportOf(failure) {
  if (!(
    failure instanceof TrapError ||
    failure instanceof ImportError ||
    failure instanceof TimeoutError
  ))
    return "";
  return `cowrt: ${[failure.message, ...failure.guestStack].join("\n    ")}\n`;
}
