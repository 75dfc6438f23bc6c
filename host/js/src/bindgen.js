// Runs a guest under the JavaScript that wasm-bindgen has written for it, as `cowrt bindgen` edits that.
//
// That glue converts every value itself, and passes promises as values. So its imports never wait, and nothing is checked or
// copied. It calls exports synchronously, but for those that it has been edited to await.
//
// A call that is cut short ends the guest. wasm-bindgen would keep its borrows for ever, and the collector, which frees what
// such a call has allocated, cannot see the addresses that the glue holds.

import { TimeoutError, WouldBlockError } from "./errors.js";
import { assemble } from "./load.js";
import { Type } from "./signatures.js";

/** @import { App } from "./app.js" */
/** @import { Calls } from "./calls/calls.js" */
/** @import { Entry, Guest } from "./guest/guest.js" */
/** @import { Imports, Options, Source } from "./options.js" */

/**
 * The module, alone or among `load`'s options.
 * @typedef {Source | PromiseLike<Source>
 *   | (Omit<Options, "imports" | "record"> & { module_or_path?: Source | PromiseLike<Source> })} BindgenOptions
 */

/**
 * @typedef {object} Glue
 * @property {() => URL} source where the module is by default
 * @property {() => Imports} imports
 * @property {string[]} blocking the exports that it awaits
 * @property {(instance: { exports: object }, module: WebAssembly.Module, app: App) => void} connect
 */

const START = "__wbindgen_start";

/**
 * @param {Guest} guest
 * @param {Entry} entry
 * @param {unknown} error why a call of it has failed
 * @returns {never}
 */
function fail(guest, entry, error) {
  if (error instanceof WouldBlockError)
    error.message = `${entry.name} would block: only a function that cowrt bindgen is given as --async may`;
  throw error instanceof WouldBlockError || error instanceof TimeoutError ? guest.end(error) : error;
}

/**
 * The glue has passed addresses that it may free once it has control again, so the call is never put off.
 * @param {Guest} guest
 * @param {Calls} calls
 * @param {Entry} entry
 * @returns {(...args: unknown[]) => Promise<unknown>}
 */
const asynchronous = (guest, calls, entry) => (...args) => calls.begin(entry, args).catch((error) => fail(guest, entry, error));

/**
 * @param {Guest} guest
 * @param {Calls} calls
 * @param {Entry} entry
 * @returns {(...args: unknown[]) => unknown}
 */
function synchronous(guest, calls, entry) {
  // The glue frees in `finally` blocks, where a failure would hide the first, and in finalizers, where nobody catches it.
  const frees = entry.name.startsWith("__") && guest.signatures?.exports.get(entry.name)?.results.length === 0;
  return (...args) => {
    try {
      return frees && guest.failure ? undefined : calls.quick(entry, args);
    } catch (error) {
      return fail(guest, entry, error);
    }
  };
}

/**
 * @param {Glue} glue
 * @param {any} given
 */
async function initialize({ source, imports, blocking, connect }, given) {
  const hasOptions = given === undefined || Object.getPrototypeOf(given) === Object.prototype;
  const { module_or_path = source(), ...options } = hasOptions ? (given ?? {}) : { module_or_path: given };
  const { app, guest, calls, module } = await assemble(module_or_path, { ...options, imports: imports() }, "as they are");
  const exports = Object.create(null);
  for (const name of guest.values.keys()) exports[name] = app.exports[name];
  for (const [name, typed] of guest.exports) {
    const entry = { ...typed, params: typed.params.map(() => Type.EXTERNREF) };
    exports[name] = (name === START || blocking.includes(name) ? asynchronous : synchronous)(guest, calls, entry);
  }
  // The start function may block, so it is called here and not by the glue.
  const start = exports[START];
  exports[START] = () => {};
  connect({ exports }, module, app);
  await start?.();
  return exports;
}

/**
 * Makes the glue's `init`, which loads the guest once. It is for the code that `cowrt bindgen` writes.
 * @param {Glue} glue
 * @returns {(options?: BindgenOptions) => Promise<any>}
 */
export function bindgenInitializer(glue) {
  /** @type {Promise<unknown> | undefined} */
  let loading;
  let isConnected = false;
  /** @type {Glue["connect"]} */
  const connect = (...args) => ((isConnected = true), glue.connect(...args));
  return (options) =>
    (loading ??= initialize({ ...glue, connect }, options).catch((error) => {
      // A module that could not be fetched may be tried again, but the glue can hold only one guest.
      if (!isConnected) loading = undefined;
      throw error;
    }));
}
