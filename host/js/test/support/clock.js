// A clock that moves only when it is read, or when everyone waits for it.

/** Ticks of the event loop without a reading, after which everyone is taken to wait. */
const QUIET_TURNS = 4;
/** A timer further off than this is taken never to fire. */
const HORIZON_MILLISECONDS = 3_600_000;

export class VirtualClock {
  time = 1000;
  /** The milliseconds that a reading takes. */
  step = 0.01;
  /** Timers that the package has armed: now, at most, and in all. */
  armed = 0;
  mostArmed = 0;
  everArmed = 0;
  /** What a host does to the delay that it was asked for. */
  distort = (milliseconds) => milliseconds;

  #timers = new Set();
  #isTicking = false;

  now() {
    return (this.time += this.step);
  }

  setTimeout(callback, milliseconds) {
    if (!(milliseconds >= 0 && milliseconds < 2 ** 31))
      throw new RangeError(`a delay of ${milliseconds}`);
    this.everArmed++;
    this.mostArmed = Math.max(this.mostArmed, ++this.armed);
    return this.#add(this.distort(milliseconds), () => {
      this.armed--;
      callback();
    });
  }

  clearTimeout(timer) {
    if (this.#timers.delete(timer)) this.armed--;
  }

  /** For the test's own waits, which are not counted. */
  sleep(milliseconds) {
    return new Promise((resolve) => this.#add(milliseconds, resolve));
  }

  #add(milliseconds, callback) {
    const timer = { due: this.time + milliseconds, callback };
    this.#timers.add(timer);
    if (!this.#isTicking) this.#tick();
    return timer;
  }

  async #tick() {
    this.#isTicking = true;
    for (let quiet = 0; ;) {
      const before = this.time;
      await new Promise(setImmediate);
      quiet = this.time === before ? quiet + 1 : 0;
      const [first] = [...this.#timers].sort((a, b) => a.due - b.due);
      if (!first || first.due - this.time > HORIZON_MILLISECONDS) break;
      if (first.due > this.time && quiet < QUIET_TURNS) continue;
      this.time = Math.max(this.time, first.due);
      this.#timers.delete(first);
      quiet = 0;
      first.callback();
    }
    this.#isTicking = false;
  }
}
