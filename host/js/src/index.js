/// <reference lib="esnext.disposable" preserve="true" />
// The package's surface. docs/manual/javascript.md is its manual, and
// docs/internals/architecture.md says what each directory is for.

export { bindgenInitializer } from "./bindgen.js";
export { load } from "./load.js";
export { tick } from "./platform/worklet.js";
export { RecordingError } from "./recording/errors.js";
export { replay } from "./recording/replay.js";
export {
  ClosedError,
  CowrtError,
  EndedError,
  ExitError,
  FatalError,
  ImportError,
  LoadError,
  MemoryError,
  PoisonedError,
  TimeoutError,
  TrapError,
  WouldBlockError,
} from "./errors.js";

/**
 * @template {import("./options.js").Shape} [G=import("./options.js").AnyShape]
 * @typedef {import("./app.js").App<G>} App
 */
/** @typedef {import("./bindgen.js").BindgenOptions} BindgenOptions */
/** @typedef {import("./options.js").Data} Data */
/** @typedef {import("./guest/handle.js").Handle} Handle */
/** @typedef {import("./guest/memory.js").Memory} Memory */
/** @typedef {import("./calls/imports.js").Caller} Caller */
/** @typedef {import("./options.js").CallOptions} CallOptions */
/** @typedef {import("./options.js").Clock} Clock */
/** @typedef {import("./options.js").Imports} Imports */
/** @typedef {import("./options.js").Options} Options */
/** @typedef {import("./options.js").ReplayOptions} ReplayOptions */
/** @typedef {import("./options.js").Source} Source */
