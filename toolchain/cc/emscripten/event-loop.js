// What the driver needs of the event loop, and of Emscripten's own state there.

addToLibrary({
  /**
   * Gives a function that asks for one call of `tick` after a delay, in the place of any that is not yet due. One that is
   * in the background does not keep Node from ending.
   * @param {() => void} tick
   * @returns {(milliseconds: number, isInBackground: boolean) => void}
   */
  $createCowrtAlarm: (tick) => {
    /** Hosts take a longer delay for none at all. */
    const LONGEST_DELAY = 2 ** 31 - 1;
    /** @type {NodeJS.Timeout | undefined} */
    let timer;
    /** @type {MessageChannel | undefined} */
    let channel;
    let isDue = false;
    const ring = () => {
      timer = undefined;
      isDue = false;
      tick();
    };
    return (milliseconds, isInBackground) => {
      if (isDue) return;
      clearTimeout(timer);
      const isWeak = isInBackground && ENVIRONMENT_IS_NODE;
      isDue = milliseconds === 0 && !isWeak;
      if (!isDue) {
        timer = setTimeout(ring, Math.min(Math.ceil(milliseconds), LONGEST_DELAY));
        if (isWeak) timer["unref"]();
      } else if (ENVIRONMENT_IS_NODE) {
        setImmediate(ring);
      } else {
        // A browser delays a timer by 4 ms, or by a second in a hidden tab.
        channel ??= new MessageChannel();
        channel.port1.onmessage = ring;
        channel.port2.postMessage(0);
      }
    };
  },

  $createCowrtSuspension__deps: ["$runtimeKeepalivePop", "$runtimeKeepalivePush"],
  /**
   * Gives a function by which the driver says whether the program is suspended. As under Asyncify, it then does not exit,
   * and its main loop stands still if `pausesLoop` agrees.
   * @param {() => boolean} pausesLoop
   * @returns {(isSuspended: boolean) => void}
   */
  $createCowrtSuspension: (pausesLoop) => {
    const loop = typeof MainLoop === "undefined" ? undefined : MainLoop;
    let isKeptAlive = false;
    let hasPausedLoop = false;
    return (isSuspended) => {
      if (isSuspended && !isKeptAlive) runtimeKeepalivePush();
      if (isSuspended && loop?.scheduler && pausesLoop()) {
        hasPausedLoop = true;
        loop.pause();
      } else if (!isSuspended && hasPausedLoop) {
        hasPausedLoop = false;
        if (loop?.func) loop.resume();
      }
      if (!isSuspended && isKeptAlive) runtimeKeepalivePop();
      isKeptAlive = isSuspended;
    };
  },
});
