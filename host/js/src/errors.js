// Every error that the package makes, but the TypeError for a wrong argument.

export class CowrtError extends Error {
  static {
    this.prototype.name = "CowrtError";
  }

  /**
   * The guest's calls at the time, innermost first; empty if it was not running.
   * @type {string[]}
   */
  guestStack = [];
}

/** The module cannot be read, compiled or linked. */
export class LoadError extends CowrtError {
  static {
    this.prototype.name = "LoadError";
  }
}

/** The guest trapped, or overflowed the engine's stack. */
export class TrapError extends CowrtError {
  static {
    this.prototype.name = "TrapError";
  }
}

/** The guest exited. */
export class ExitError extends CowrtError {
  static {
    this.prototype.name = "ExitError";
  }

  /**
   * @param {number} status
   * @param {string} [message]
   */
  constructor(status, message = `the guest exited with status ${status}`) {
    super(message);
    this.status = status;
  }
}

/** The guest exited on a fatal condition, such as a panic, a deadlock or running out of memory. */
export class FatalError extends ExitError {
  static {
    this.prototype.name = "FatalError";
  }
}

/** An import threw or rejected with `cause`, or gave what the guest cannot take. */
export class ImportError extends CowrtError {
  static {
    this.prototype.name = "ImportError";
  }
}

/** An address lies outside the guest's memory, or that has no room for a copy. */
export class MemoryError extends CowrtError {
  static {
    this.prototype.name = "MemoryError";
  }
}

/** A synchronous call had to wait, and was cancelled. */
export class WouldBlockError extends CowrtError {
  static {
    this.prototype.name = "WouldBlockError";
  }
}

/** A call reached its time limit. */
export class TimeoutError extends CowrtError {
  static {
    this.prototype.name = "TimeoutError";
  }
}

/** A call's goroutine exited without results. */
export class EndedError extends CowrtError {
  static {
    this.prototype.name = "EndedError";
  }
}

/** The guest takes no more calls, because of `cause`. */
export class PoisonedError extends CowrtError {
  static {
    this.prototype.name = "PoisonedError";
  }
}

/** The host has closed the guest. */
export class ClosedError extends CowrtError {
  static {
    this.prototype.name = "ClosedError";
  }
}

/** @param {unknown} thrown */
export function messageOf(thrown) {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  return "message" in thrown ? String(thrown.message) : "an object that is no Error";
}

/** @param {string} what something that only a guest with a scheduler can do */
export function needsRuntime(what) {
  return `${what} needs cowrt's runtime, which this module lacks: link it with --polls=all`;
}
