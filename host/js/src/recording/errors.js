// The ways in which a recording cannot be made, read or followed.

import { CowrtError } from "../errors.js";

/**
 * @typedef {"unreadable" | "unwritable" | "unrecordable" | "damaged" | "diverged" | "cut" | "stopped"} Code
 *   With `cut` and `stopped`, all that the recording holds has been replayed.
 */

export class RecordingError extends CowrtError {
  name = "RecordingError";

  /**
   * @param {Code} code
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(code, message, options) {
    super(message, options);
    this.code = code;
  }
}
