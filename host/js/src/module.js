// From wherever a module is to its compiled form, and from its imports to what satisfies them.

import { PASS_MODULE, RESULTS_SECTION } from "./abi.js";
import { LoadError, messageOf } from "./errors.js";
import { logged } from "./guest/log.js";
import { toBytes } from "./guest/memory.js";
import { UNKNOWN } from "./guest/values.js";
import { isData, isUrl } from "./options.js";

/** @import { Guest } from "./guest/guest.js" */
/** @import { Data, Import, Imports, Source } from "./options.js" */
/** @import { Platform } from "./platform/platform.js" */
/** @import { Recorder } from "./recording/recorder.js" */

/**
 * @param {Source} source
 * @param {Platform} platform
 * @param {AbortSignal | undefined} signal
 * @returns {Promise<{ module: WebAssembly.Module, wasm?: Uint8Array }>}
 */
export async function compile(source, platform, signal) {
  if (source instanceof WebAssembly.Module) return { module: source };
  return open(source, platform, signal, async (found) => {
    if (!isResponse(found)) return compileBytes(found);
    // Streaming insists on this type, which not every server sends.
    if (found.headers.get("content-type") !== "application/wasm") return compileBytes(await found.arrayBuffer());
    const [copy, module] = await Promise.all([found.clone().arrayBuffer(), WebAssembly.compileStreaming(found)]);
    return { module, wasm: toBytes(copy) };
  });
}

/**
 * @param {Source} source
 * @param {Platform} platform
 * @param {AbortSignal | undefined} signal
 */
export async function readBytes(source, platform, signal) {
  if (source instanceof WebAssembly.Module)
    throw new TypeError("to record or replay takes the module's bytes, which a Module has lost");
  return open(source, platform, signal, async (found) =>
    toBytes(isResponse(found) ? await found.arrayBuffer() : found),
  );
}

/**
 * @template T
 * @param {unknown} source
 * @param {Platform} platform
 * @param {AbortSignal | undefined} signal
 * @param {(found: Response | Data) => Promise<T>} use
 */
async function open(source, platform, signal, use) {
  const isPlace = typeof source === "string" || isUrl(source);
  if (!isPlace && !isData(source) && !isResponse(source))
    throw new TypeError("load takes a URL, a path, a Response, bytes or a Module");
  const name = isPlace ? String(source) : (isResponse(source) && source.url) || "the module";
  try {
    const found = isPlace ? await platform.read(source, signal) : source;
    if (isResponse(found) && !found.ok) throw new Error(`the server answered ${found.status}`);
    return await use(found);
  } catch (cause) {
    throw new LoadError(`cannot load ${name.slice(0, 500)}: ${messageOf(cause)}`, { cause });
  }
}

/** @param {Data} data */
async function compileBytes(data) {
  const wasm = toBytes(data);
  return { module: await WebAssembly.compile(/** @type {BufferSource} */ (wasm)), wasm };
}

/**
 * Merely naming `Response` makes Node load all of `fetch`.
 * @param {any} value
 * @returns {value is Response}
 */
const isResponse = (value) => value?.[Symbol.toStringTag] === "Response";

/**
 * A property, unless every object has it.
 * @param {any} object
 * @param {string} name
 */
function lookUp(object, name) {
  const value = object?.[name];
  return value === Reflect.get(Object.prototype, name) ? undefined : value;
}

/**
 * @param {WebAssembly.Module} module
 * @param {Guest} guest
 * @param {string} name an import's, with its module in front
 */
function resultsOf(module, guest, name) {
  const [several] = WebAssembly.Module.customSections(module, RESULTS_SECTION + name);
  return guest.signatures?.imports.get(name)?.results ?? (several ? [...new Uint8Array(several)] : [UNKNOWN]);
}

/**
 * @param {WebAssembly.Module} module
 * @param {Guest} guest
 * @param {Record<string, object>} system the built-in modules, whose functions `imports` may replace
 * @param {Imports} imports
 * @param {(body: Import, isSystem: boolean, results: readonly number[]) => (args: unknown[], name: string) => unknown} [adapt]
 *   is applied to each of `imports`
 * @param {Recorder} [recorder]
 */
export async function instantiate(module, guest, system, imports, adapt, recorder) {
  /** @type {WebAssembly.Imports} */
  const linked = Object.create(null);
  const missing = [];
  let memory;
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    const given = lookUp(lookUp(imports, from), name);
    let value = given ?? lookUp(lookUp(system, from), name);
    if (value === undefined && from === PASS_MODULE) {
      throw new LoadError("the module needs the pass: run cowrt instrument on it");
    }
    if (value === undefined || (kind === "function" && typeof value !== "function")) {
      missing.push(`${from}.${name}`);
    } else if (kind === "function") {
      const [body, isSystem] = [value, Object.hasOwn(system, from)];
      value = guest.guard(
        `${from}.${name}`,
        given && adapt ? adapt(body, isSystem, resultsOf(module, guest, `${from}.${name}`)) : (args) => body(...args),
        isSystem,
      );
      value = recorder?.wrapImport(`${from}.${name}`, value) ?? value;
      value = logged(guest, `${from}.${name}`, /** @type {Function} */ (value));
    } else if (value instanceof WebAssembly.Memory) {
      memory ??= value;
    }
    (linked[from] ??= Object.create(null))[name] = value;
  }
  if (missing.length > 0) {
    throw new LoadError(
      `missing imports: ${missing.join(", ")}; give them as { imports: { module: { name } } }`,
    );
  }
  let instance;
  try {
    instance = await WebAssembly.instantiate(module, linked);
  } catch (cause) {
    throw (
      guest.failure ??
      new LoadError(`cannot instantiate the module: ${messageOf(cause)}`, { cause })
    );
  }
  guest.attach(recorder ? { exports: recorder.wrapExports(instance.exports) } : instance, memory);
}
