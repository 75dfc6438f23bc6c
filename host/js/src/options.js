// What users pass to the package, and the checks of it.

/** @import { Caller } from "./calls/imports.js" */
/** @import { Memory } from "./guest/memory.js" */

/**
 * A module, or where to find it. On Node, a string that is no URL is a path.
 * @typedef {string | URL | Response | ArrayBuffer | ArrayBufferView | WebAssembly.Module} Source
 */

/** @typedef {string | ArrayBuffer | ArrayBufferView} Data Text, as UTF-8, or bytes. */

/** @typedef {AsyncIterable<Data> | ReadableStream<Data>} Stream */

/**
 * Takes each chunk written, and may keep it. While a promise that it returns is pending, the
 * guest's goroutines do not run.
 * @typedef {(chunk: Uint8Array) => unknown} Sink
 */

/** @typedef {(this: Caller, ...args: any[]) => unknown} Import It may return a promise. */

/**
 * By module, then by name.
 * @typedef {Record<string, Record<string, Import | WebAssembly.Memory | WebAssembly.Table
 *   | WebAssembly.Global | number | bigint>>} Imports
 */

/**
 * What `cowrt types` says of a guest.
 * @typedef {{ exports: Record<string, (...args: any) => any>, imports: object }} Shape
 */

/** @typedef {{ exports: Record<string, (...args: any[]) => any>, imports: Imports }} AnyShape */

/**
 * @typedef {object} Clock
 * @property {() => number} now monotonic milliseconds
 * @property {(callback: () => void, milliseconds: number) => unknown} setTimeout
 * @property {(timer: any) => void} clearTimeout
 */

/**
 * @typedef {object} Options
 * @property {readonly string[]} [args] all of `argv`, starting with the program's name
 * @property {Record<string, string | undefined>} [env] the guest's whole environment
 * @property {Data | Stream} [stdin] empty by default; a stream is read as the guest asks for it
 * @property {Sink} [stdout] by default the process's, or the console
 * @property {Sink} [stderr] by default the process's, or the console
 * @property {Record<string, Data>} [files] by path; the guest gets copies, in memory
 * @property {Record<string, string | URL>} [directories] on Node, real ones, by the path that the guest sees
 * @property {boolean} [terminal] whether the guest takes its output, and a stream of input, for a terminal's
 * @property {Imports} [imports]
 * @property {number} [timeout] the time limit of each call, in milliseconds
 * @property {AbortSignal} [signal] stops the loading, and later closes the guest
 * @property {Clock} [clock] replaces the host's, as for a test
 * @property {string | URL | ((chunk: Uint8Array) => unknown)} [record] takes a recording for
 *   `replay`: on Node a file, and anywhere a function, which may keep each chunk
 */

/**
 * @typedef {object} ReplayOptions
 * @property {string} [settings] as `COWRT` has them; they are laid over the recorded ones
 * @property {LogOptions} [observe] keeps a log of the replay, which goes to its `write`
 * @property {Sink} [stdout] by default the process's, or the console
 * @property {Sink} [stderr] by default the process's, or the console
 */

/**
 * @typedef {object} CallOptions
 * @property {"string" | "handle" | "unsigned" | ((result: any, memory: Memory) => unknown)} [returns]
 *   what to make of the result, before the guest can collect it
 * @property {number} [timeout] in milliseconds
 * @property {AbortSignal} [signal] cancels the call
 */

/**
 * @typedef {object} LogOptions
 * @property {boolean} [timeline] each turn, pause and wait, and the heap's size
 * @property {boolean | number} [cpu] samples of the stack, every millisecond or every so many
 * @property {boolean} [allocations] samples of the stacks that allocate memory
 * @property {boolean} [snapshots] a heap snapshot whenever the program calls `cowrt_heap_snapshot`
 * @property {number} [snapshotAbove] one after the first collection that leaves this many bytes in use
 * @property {(chunk: Uint8Array) => unknown} [write] takes the log in parts, and may keep them
 */

/** @typedef {Record<string, [expected: string, test: (value: any) => boolean]>} Rules */

/**
 * @param {unknown} value
 * @returns {value is Data}
 */
export function isData(value) {
  return typeof value === "string" || ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/**
 * A worklet has no `URL`.
 * @param {any} value
 * @returns {value is URL}
 */
export const isUrl = (value) => value?.[Symbol.toStringTag] === "URL";

/** @param {unknown} value */
const isFunction = (value) => typeof value === "function";
/** @param {unknown} value */
const isRecord = (value) =>
  typeof value === "object" && value !== null && !(Symbol.iterator in value);
/** @param {unknown} value */
const isCString = (value) => typeof value === "string" && !value.includes("\0");

/** @param {unknown} value */
const isPath = (value) => isUrl(value) || (isCString(value) && value !== "");
/** @param {[string, unknown]} variable */
const isVariable = ([name, value]) => /^[^=\0]+$/.test(name) && isCString(value ?? "");

/** @type {Rules} */
const LIMITS = {
  timeout: ["a positive number of milliseconds", (value) => typeof value === "number" && value > 0],
  signal: ["an AbortSignal", (value) => isFunction(value?.throwIfAborted)],
};

/** @type {Rules} */
export const RUN_OPTIONS = LIMITS;

/** @type {Rules} */
export const CALL_OPTIONS = {
  returns: [
    '"string", "handle", "unsigned" or a function',
    (value) => ["string", "handle", "unsigned"].includes(value) || isFunction(value),
  ],
  ...LIMITS,
};

/** @type {Rules[string]} */
const FLAG = ["true or false", (value) => typeof value === "boolean"];

/** @type {Rules} */
export const LOG_OPTIONS = {
  timeline: FLAG,
  cpu: [
    "true, false or a period of up to 4000 milliseconds",
    (value) => typeof value === "boolean" || (typeof value === "number" && value > 0 && value <= 4000),
  ],
  allocations: FLAG,
  snapshots: FLAG,
  snapshotAbove: ["a positive number of bytes", (value) => Number.isSafeInteger(value) && value > 0],
  write: ["a function", isFunction],
};

/** @type {Rules} */
export const LOAD_OPTIONS = {
  args: [
    "an array of strings without NUL",
    (value) => Array.isArray(value) && value.every(isCString),
  ],
  env: [
    "an object of strings, without NUL or a = in a name",
    (value) => isRecord(value) && Object.entries(value).every(isVariable),
  ],
  stdin: [
    "a string, bytes, a stream or an async iterable",
    (value) => isData(value) || isFunction(value?.[Symbol.asyncIterator] ?? value?.getReader),
  ],
  stdout: ["a function", isFunction],
  stderr: ["a function", isFunction],
  files: [
    "an object of strings and bytes",
    (value) => isRecord(value) && Object.values(value).every(isData),
  ],
  directories: [
    "an object of paths",
    (value) => isRecord(value) && Object.entries(value).flat().every(isPath),
  ],
  terminal: FLAG,
  imports: ["an object of modules", isRecord],
  ...LIMITS,
  clock: [
    "an object with now, setTimeout and clearTimeout",
    (value) => [value?.now, value?.setTimeout, value?.clearTimeout].every(isFunction),
  ],
  record: [
    "a path or a function",
    (value) => isFunction(value) || isPath(value),
  ],
};

/** @type {Rules} */
export const REPLAY_OPTIONS = {
  settings: ["a string", isCString],
  stdout: LOAD_OPTIONS.stdout,
  stderr: LOAD_OPTIONS.stderr,
  observe: ["an object with a function write", (value) => isFunction(value?.write)],
};

/**
 * @param {object} options
 * @param {Rules} rules
 */
export function checkOptions(options, rules) {
  if (!isRecord(options)) throw new TypeError("the options must be an object");
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name)) {
      throw new TypeError(
        `unknown option ${name}; the known ones are ${Object.keys(rules).join(", ")}`,
      );
    }
    const [expected, test] = rules[name];
    if (value !== undefined && !test(value)) throw new TypeError(`${name} must be ${expected}`);
  }
}
