// Carries out the steps of the core's player, and passes it each call of an import.

import { ExitError } from "../errors.js";
import { trapError } from "../guest/failure.js";
import { Type } from "../signatures.js";
import { toText } from "./core.js";
import { listResults } from "./types.js";

/** @import { Core } from "./core.js" */
/** @import { Signature } from "../signatures.js" */

/** The codes of the steps that call no export. That of a call is the export's index. */
const [RETURN, EXIT] = [-1, -2];

export class Player {
  /** The module to run: what the pass made of the given one, if the recording holds that. */
  wasm;
  /** The limit that the guest's memory must have, or 0. */
  memoryLimit;
  /** Advice for a user who has a module that needs the pass. */
  howToGetModule;

  #core;
  /** @type {(Signature & { run: Function })[]} by the index that the core has given each */
  #exports = [];
  /** @type {{ thrown: unknown } | undefined} why the guest is being unwound, even if it catches that */
  #failure;

  /**
   * Reads the whole recording once, to refuse one that is damaged.
   * @param {Core} core one that has its file, and sinks for standard output and error
   * @param {Uint8Array} given the user's module
   * @param {string} settings
   */
  constructor(core, given, settings) {
    this.#core = core;
    core.setInputs(given, settings.trim());
    this.memoryLimit = core.call(core.exports.replay_start);
    const [held, advice] = core.replies.splice(0);
    this.wasm = held.length > 0 ? held : given;
    this.howToGetModule = toText(advice);
  }

  /**
   * @param {WebAssembly.Exports} exports
   * @param {Map<string, Signature>} signatures
   */
  attach(exports, signatures) {
    const core = this.#core;
    core.attach(exports);
    for (const [name, signature] of signatures) {
      const index = core.declare(name, signature, false);
      core.exports.replay_add_export(index);
      this.#exports[index] = { ...signature, run: /** @type {Function} */ (exports[name]) };
    }
  }

  /**
   * @param {string} name with its module in front
   * @param {Signature} signature
   * @returns {Function} what the guest imports
   */
  makeImport(name, signature) {
    const core = this.#core;
    const { replay_import, replay_step } = core.exports;
    const index = core.declare(name, signature, true);
    return (/** @type {unknown[]} */ ...args) => {
      if (this.#failure) throw this.#failure.thrown;
      try {
        core.setValues(signature.params, args);
        for (let step = core.call(replay_import, index); step !== RETURN; step = core.call(replay_step))
          this.#carryOut(step);
        const results = core.getValues(signature.results);
        return results.length > 1 ? results : results[0];
      } catch (thrown) {
        this.#failure ??= { thrown };
        throw thrown;
      }
    };
  }

  /** Repeats the host's next call. The guest's end is an `ExitError`, as an exit always is. */
  step() {
    this.#carryOut(this.#core.call(this.#core.exports.replay_step));
  }

  /** @param {number} step an exit or a call */
  #carryOut(step) {
    const core = this.#core;
    if (step === EXIT) throw new ExitError(Number(core.getValues([Type.I32])[0]));
    const { params, results, run } = this.#exports[step];
    let returned;
    try {
      returned = run(...core.getValues(params));
    } catch (thrown) {
      this.#failure ??= { thrown: this.#trapped(thrown) };
    }
    if (this.#failure) throw this.#failure.thrown;
    core.setValues(results, listResults(results, returned));
    core.call(core.exports.replay_returned, step);
  }

  /**
   * Gives the trap's error, or throws a divergence if the recording does not end in a trap.
   * @param {unknown} thrown
   */
  #trapped(thrown) {
    const error = trapError(thrown);
    this.#core.setInputs(`a ${error.message}`);
    this.#core.call(this.#core.exports.replay_trapped);
    return error;
  }
}
