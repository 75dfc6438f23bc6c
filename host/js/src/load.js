// Puts the parts of a guest together.

import { BARE_MODULE, WASI_MODULE } from "./abi.js";
import { onAbort, unlessAborted } from "./abort.js";
import { App } from "./app.js";
import { Calls } from "./calls/calls.js";
import { Driver } from "./calls/driver.js";
import { LoadError, messageOf } from "./errors.js";
import { Guest } from "./guest/guest.js";
import { Loop } from "./loop/loop.js";
import { compile, instantiate, readBytes } from "./module.js";
import { LOAD_OPTIONS, checkOptions } from "./options.js";
import { findPlatform, hostClock } from "./platform/platform.js";
import { isWorklet } from "./platform/worklet.js";
import { Core } from "./recording/core.js";
import { Recorder } from "./recording/recorder.js";
import { signaturesOf } from "./signatures.js";
import { bareImports } from "./system/bare.js";
import { MemoryVolume } from "./system/files/memory.js";
import { InputStream } from "./system/stdin.js";
import { createSystem } from "./system/system.js";
import { wasiImports } from "./system/wasi.js";

/** @import { AnyShape, Options, Shape, Source } from "./options.js" */

/** @type {import("./options.js").CallOptions} */
const NO_OPTIONS = Object.freeze({});

/** A worklet may get no tick before its guest is loaded, so that has this long to initialise in one go. */
const WORKLET_START_MILLISECONDS = 1000;

/**
 * @param {import("./platform/platform.js").Platform} platform
 * @param {string} path where the guest is to see it
 * @param {string | URL} place
 * @returns {[string, import("./system/files/volume.js").Volume]}
 */
function openDirectory(platform, path, place) {
  try {
    return [path, platform.openDirectory(place)];
  } catch (cause) {
    throw new LoadError(`cannot open the directory ${place}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Instantiates a module, and initialises it if it is a reactor.
 * @template {Shape} [G=AnyShape] the declarations that `cowrt types` has written
 * @param {Source | PromiseLike<Source>} source
 * @param {Omit<Options, "imports"> & { imports?: G["imports"] }} [options]
 * @returns {Promise<App<G>>}
 */
export async function load(source, options = {}) {
  return /** @type {App<any>} */ ((await assemble(source, /** @type {Options} */ (options), "adapted")).app);
}

/**
 * @param {Source | PromiseLike<Source>} source
 * @param {Options} options
 * @param {"adapted" | "as they are"} imports whether they may wait, and have their results checked and copied
 */
export async function assemble(source, options, imports) {
  checkOptions(options, LOAD_OPTIONS);
  const { record, signal } = options;
  const root = options.files && new MemoryVolume(options.files);
  const [found, platform] = await unlessAborted(Promise.all([source, findPlatform()]), signal);
  const wasm = record && (await unlessAborted(readBytes(found, platform, signal), signal));
  const { module, wasm: bytes } = await unlessAborted(compile(wasm || found, platform, signal), signal);
  const core = record && (await unlessAborted(Core.load(), signal));
  const directories = Object.entries(options.directories ?? {}).map((entry) => openDirectory(platform, ...entry));
  signal?.throwIfAborted();

  const guest = new Guest(signaturesOf(module, bytes));
  const loop = Loop.of(options.clock ?? platform.clock ?? hostClock, platform);
  const driver = new Driver(guest, loop);
  const calls = new Calls(guest, driver, loop, options.timeout ?? Infinity);
  const app = new App({ guest, driver, calls }, (path) => root?.readFile(path));
  const system = createSystem({ guest, driver, watchdog: calls.watchdog, platform }, options);
  if (signal) guest.onEnd(onAbort(signal, () => guest.close(signal.reason)));

  try {
    const recorder = record && wasm && core ? new Recorder(core, guest, { module, wasm }, record, platform) : undefined;
    const builtIn = {
      [WASI_MODULE]: wasiImports(system, root ? [["/", root], ...directories] : directories),
      [BARE_MODULE]: bareImports(system),
    };
    await instantiate(
      module,
      guest,
      builtIn,
      options.imports ?? {},
      imports === "adapted" ? driver.waits.adapt.bind(driver.waits, app) : undefined,
      recorder,
    );
    if (guest.failure !== undefined) throw guest.failure;
    for (const [name, entry] of guest.exports) {
      if (name === "_start" || name === "_initialize") continue;
      app.exports[name] = (...args) => calls.async(entry, args, NO_OPTIONS);
      app.sync[name] = (...args) => calls.quick(entry, args);
    }
    for (const [name, value] of guest.values) {
      const shown = recorder?.wrapValue(value) ?? value;
      const get = () => {
        if (value instanceof WebAssembly.Memory) guest.barrier.expose();
        return shown;
      };
      Object.defineProperty(app.exports, name, { get });
    }
    if (system.stdin instanceof InputStream) await unlessAborted(system.stdin.prepare(), signal);
    const initialize = guest.exports.get("_initialize");
    if (initialize) await (isWorklet() ? calls.begin(initialize, [], WORKLET_START_MILLISECONDS) : calls.async(initialize, [], NO_OPTIONS));
  } catch (error) {
    guest.close(error);
    throw error;
  }
  return { app, guest, calls, module };
}
