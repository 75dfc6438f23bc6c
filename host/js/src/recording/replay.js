// Runs a guest against a recording. It needs no imports, files or arguments.

import { PASS_MODULE } from "../abi.js";
import { ExitError, LoadError, messageOf } from "../errors.js";
import { Log, logged } from "../guest/log.js";
import { Memory, toBytes } from "../guest/memory.js";
import { compile, readBytes } from "../module.js";
import { LOG_OPTIONS, REPLAY_OPTIONS, checkOptions, isData } from "../options.js";
import { findPlatform } from "../platform/platform.js";
import { Core } from "./core.js";
import { RecordingError } from "./errors.js";
import { Player } from "./player.js";
import { recordableSignatures, withMemoryLimit } from "./types.js";

/** @import { ReplayOptions, Source } from "../options.js" */
/** @import { OpenFile, Platform } from "../platform/platform.js" */

/** A replay yields to the event loop this often, if the recorded host had control in between. */
const YIELD_MILLISECONDS = 50;

/**
 * Replays a recording to its end.
 * @param {string | URL | ArrayBuffer | ArrayBufferView} recording on Node, a file is not held in memory
 * @param {Exclude<Source, WebAssembly.Module>} source the module
 * @param {ReplayOptions} [options]
 * @returns {Promise<number>} the guest's exit status, or 0 if its host closed it
 */
export async function replay(recording, source, options = {}) {
  checkOptions(options, REPLAY_OPTIONS);
  if (options.observe) checkOptions(options.observe, LOG_OPTIONS);
  const platform = await findPlatform();
  const wasm = await readBytes(source, platform, undefined);
  const core = await Core.load();
  const file = await open(recording, platform);
  /** @type {ReturnType<Platform["output"]>[]} */
  const sinks = [options.stdout ?? platform.output(1), options.stderr ?? platform.output(2)];
  /** @type {Set<unknown>} */
  const written = new Set();
  core.readAt = file.readAt;
  core.sinks = sinks.map((sink) => (/** @type {Uint8Array} */ chunk) => {
    const result = sink(chunk);
    if (result instanceof Promise) written.add(result);
  });
  const drain = () => Promise.all([...written].filter((each) => written.delete(each)));
  /** @type {Log | undefined} */
  let log;
  try {
    const player = new Player(core, wasm, options.settings ?? "");
    const guest = await instantiate(player, platform);
    log = options.observe && new Log(guest, options.observe);
    for (let yieldedAt = performance.now(); ; player.step()) {
      if (written.size > 0) await drain();
      if (performance.now() - yieldedAt < YIELD_MILLISECONDS) continue;
      await new Promise((resolve) => setTimeout(resolve));
      yieldedAt = performance.now();
    }
  } catch (error) {
    if (error instanceof ExitError) return error.status;
    throw error;
  } finally {
    file.close?.();
    for (const sink of sinks) sink.flush?.();
    await drain();
    log?.end();
  }
}

/**
 * @param {Parameters<typeof replay>[0]} recording
 * @param {Platform} platform
 * @returns {Promise<OpenFile>}
 */
async function open(recording, platform) {
  const isPlace = typeof recording === "string" || recording instanceof URL;
  if (!isPlace && !isData(recording)) throw new TypeError("a recording is a URL, a path or bytes");
  try {
    const file = isPlace ? platform.open(recording) : undefined;
    if (file) return file;
    const bytes = isPlace ? await readBytes(recording, platform, undefined) : toBytes(recording);
    return { readAt: (offset, length) => bytes.subarray(offset, offset + length) };
  } catch (cause) {
    throw new RecordingError("unreadable", `cannot read the recording: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/**
 * @param {Player} player
 * @param {Platform} platform
 */
async function instantiate(player, platform) {
  const { wasm, memoryLimit } = player;
  let { module } = await compile(wasm, platform, undefined);
  if (memoryLimit > 0) ({ module } = await compile(withMemoryLimit(wasm, memoryLimit), platform, undefined));
  const signatures = recordableSignatures(module, wasm);
  const memory = new Memory(() => /** @type {WebAssembly.Memory} */ (exports.memory).buffer);
  /** @type {import("../guest/log.js").Guest} */
  const guest = { log: undefined, observe: undefined, memory, depth: 0, inSystem: false };
  /** @type {WebAssembly.Imports} */
  const imports = Object.create(null);
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const signature = signatures.imports.get(`${from}.${name}`);
    if (from === PASS_MODULE)
      throw new LoadError(`the module needs the pass, and ${player.howToGetModule}`);
    if (signature)
      (imports[from] ??= Object.create(null))[name] = logged(guest, `${from}.${name}`, player.makeImport(`${from}.${name}`, signature));
  }
  const { exports } = await WebAssembly.instantiate(module, imports);
  player.attach(exports, signatures.exports);
  guest.observe = /** @type {Function | undefined} */ (exports["cowrt.observe"]);
  return guest;
}
