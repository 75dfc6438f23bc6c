// Drives the guest by the host protocol.
//
// A *stretch* is what a call does between two waits. A program without goroutines or threads was written for Asyncify,
// under which stretches never overlap. So there a long stretch is *held* while the event loop runs, and nothing else of
// the program's begins until it has ended, except a signal. A *concurrent* program's calls are goroutines like any other.
//
// No exception of JavaScript's may cross the guest's frames, and Emscripten throws some as a matter of course. An import
// that throws parks its caller instead, and the exception is thrown again from the call that led there.

addToLibrary({
  $createCowrtDriver__deps: ["$CowrtAbi", "$CowrtCall", "$createCowrtAlarm", "$createCowrtSuspension", "$ExitStatus", "$handleException",
    "$getCppExceptionTag", "$cowrtIsWide"],
  /**
   
   * @param {{ currData: Call | null }} asyncify where Emscripten looks whether the last call is pending
   * @returns {Driver}
   */
  $createCowrtDriver: (asyncify) => {
    const { MODE, STATE, RESUMING, GOROUTINE, SLICE, TIMER } = CowrtAbi;
    const { SYNC, ASYNC, RESULTS, RETURNED, RUNNABLE, ASLEEP, IDLE, ENDED } = CowrtAbi;

    const SLICE_NANOSECONDS = 5e6;
    /** A shorter stretch is never held, so a page does not show a frame that is half drawn. */
    const PATIENCE_NANOSECONDS = 50e6;
    const [A_SLICE, PATIENCE, ZERO] = [SLICE_NANOSECONDS, PATIENCE_NANOSECONDS, 0].map(BigInt);
    /** The engine turns this into a zero of any type of number, where 0 and 0n each fail for some. */
    const ANY_RESULT = false;

    /** The index of the port in `HEAPU32`. */
    let port = 0;
    /** @type {Record<"run" | "park" | "wake" | "cancel", Function>} the exports of the protocol */
    let runtime;
    let isConcurrent = false;
    let hasThreads = false;
    /** @type {WebAssembly.Global[]} whether an exception has left the call that has just ended, and its address */
    let exception = [];
    /** @type {(isSuspended: boolean) => void} */
    let setSuspended;
    /** How many calls into the guest are on the stack. */
    let depth = 0;
    let hasTrapped = false;
    let hasMainEnded = false;
    /** Whether the program has called `exit` since a call last came back pending. */
    let hasExited = false;
    let isNextPreemptible = false;
    let isHeld = false;

    // A goroutine's *number* is the low half of its id. No two that are alive have the same.
    const id = new BigInt64Array(1);
    const halves = new Uint32Array(id.buffer);
    /** @param {bigint} goroutine */
    const numberOf = (goroutine) => ((id[0] = goroutine), halves[0]);

    /** @type {Map<number, Call>} by their goroutines' numbers */
    const calls = new Map();
    /** @type {Call[]} those that have ended, and whose callers are told once all else is in order */
    const ended = [];
    /** @type {Call | undefined} the one whose stretch it is. It may be on a fiber, which is another goroutine. */
    let current;
    /** @type {(Wait | undefined)[]} by their goroutines' numbers */
    const waits = [];
    /** @type {Wait | undefined} the one that the running import has begun */
    let begun;
    /** @type {Wait | undefined} the last of the innermost call's */
    let parked;
    /** @type {Set<Wait>} those that are over, and are yet to be woken */
    const over = new Set();
    /** @type {Wait[]} the imports that have thrown since the guest was entered */
    const failed = [];
    /** @type {bigint[]} their goroutines, which can be cancelled only between calls */
    const doomed = [];

    /** @type {Driver["attach"]} */
    const attach = (own) => {
      runtime = { run: own("run"), park: own("park"), wake: own("wake"), cancel: own("cancel") };
      port = Number(own("attach")()) / 4;
      isConcurrent = own("is_concurrent")() !== 0;
      hasThreads = own("has_threads")() !== 0;
      exception = [own("thrown"), own("payload")];
      setSuspended = createCowrtSuspension(
        () => !isConcurrent || [...calls.values()].some((call) => call.kind === "callback"),
      );
    };

    // ---- The boundary ----

    /** The runtime grows memory by itself, which empties Emscripten's views of it. */
    const refreshViews = () => HEAPU8.length === 0 && updateMemoryViews();

    /** @param {number} field */
    const take = (field) => {
      const value = HEAPU32[port + field];
      HEAPU32[port + field] = 0;
      return value;
    };

    /** @type {(entry: Function, args: unknown[], mode: number, nanoseconds: number) => unknown} */
    const enter = (entry, args, mode, nanoseconds) => {
      HEAPU32[port + MODE] = mode;
      HEAPU32[port + SLICE] = nanoseconds;
      depth++;
      try {
        return entry(...args);
      } catch (thrown) {
        // The engine throws these for an argument, before anything has run.
        hasTrapped ||= !(thrown instanceof TypeError || thrown instanceof SyntaxError);
        throw thrown;
      } finally {
        depth--;
        refreshViews();
      }
    };

    /** The exception of C++ that has ended a call, if one has. */
    const takeException = () => {
      const [isThrown, address] = exception;
      if (!isThrown?.value) return undefined;
      isThrown.value = 0;
      const pointer = address.value >>> 0;
      return new (/** @type {any} */ (WebAssembly).Exception)(getCppExceptionTag(), [cowrtIsWide ? BigInt(pointer) : pointer]);
    };

    /** @returns {Wait} */
    const newWait = () => ({ goroutine: ZERO, call: current, isOver: false, hasFailed: false, value: undefined });

    /** @type {Driver["guard"]} */
    const guard = (body, isSystem) => (...args) => {
      refreshViews();
      if (isSystem) return body(...args);
      let wait;
      try {
        const result = body(...args);
        if (begun === undefined) return result;
        wait = begun;
      } catch (thrown) {
        if (ABORT || hasTrapped) throw thrown;
        failed.push((wait = { ...newWait(), hasFailed: true, value: thrown }));
      }
      begun = undefined;
      wait.goroutine = runtime.park();
      if (wait.goroutine === ZERO) throw wait.hasFailed ? wait.value : new Error("no call of the program's is running");
      if (!wait.hasFailed) waits[numberOf(wait.goroutine)] = wait;
      parked = wait;
      return ANY_RESULT;
    };

    // ---- Calls ----

    /** @type {Driver["wrap"]} */
    const wrap = (entry, kind) => (...args) => {
      const isPreemptible = isNextPreemptible || (isConcurrent && kind === "main");
      isNextPreemptible = false;
      if (isHeld && depth === 0 && kind !== "signal") advance(ZERO);
      const outer = parked;
      const slice = isConcurrent ? SLICE_NANOSECONDS : isPreemptible ? PATIENCE_NANOSECONDS : 0;
      const result = enter(entry, args, isConcurrent ? ASYNC : SYNC, slice);
      const state = take(STATE);
      asyncify.currData = null;
      if (state === RETURNED || state === ENDED) {
        hasMainEnded ||= kind === "main";
        if (isConcurrent) requestTick(0);
        const thrown = state === ENDED && takeException();
        if (thrown) throw thrown;
        return result;
      }
      const call = CowrtCall.create(entry, args, kind, HEAPU32[port + GOROUTINE]);
      const isParked = parked !== outer;
      // Nothing else can run until the import below has returned, which would then go on with a wrong result.
      if (depth > 0 && isConcurrent && !isParked) abort("cowrt: a call that JavaScript has made inside an import would block");
      if (isParked && parked) parked.call = call;
      parked = outer;
      if (state === RUNNABLE && !isConcurrent) [current, isHeld] = [call, true];
      adopt(call, isPreemptible, isParked);
      if (call.outcome) return call.outcome();
      asyncify.currData = call;
      return CowrtCall.handOver(call) ?? (typeof result === "bigint" ? ZERO : result === undefined ? result : 0);
    };

    /** @type {(call: Call, isPreemptible: boolean, isParked: boolean) => void} */
    const adopt = (call, isPreemptible, isParked) => {
      calls.set(call.number, call);
      hasExited = false;
      endFailed();
      const canAdvance = depth === 0 && !isHeld;
      if (canAdvance && doomed.length > 0) advance(A_SLICE);
      // Its caller cannot wait, so the goroutines that it waits for run now. As Emscripten's main thread does, it spins
      // while they sleep.
      const isDriven = () => isConcurrent && !isPreemptible && !call.outcome && !waits[call.number];
      const goesOn = hasThreads || call.kind === "system" ? [RUNNABLE, ASLEEP] : [RUNNABLE];
      while (canAdvance && isDriven() && goesOn.includes(advance(A_SLICE)));
      if (isConcurrent || !isParked || doomed.length > 0 || over.size > 0) requestTick(0);
      rest();
    };

    /** @type {(call: Call, value: unknown, hasFailed: boolean) => void} */
    const settle = (call, value, hasFailed) => {
      calls.delete(call.number);
      if (asyncify.currData === call) asyncify.currData = null;
      hasMainEnded ||= call.kind === "main";
      call.outcome = () => {
        if (hasFailed) throw value;
        return value;
      };
      ended.push(call);
    };

    /** Ends the calls whose imports have thrown. */
    const endFailed = () => {
      for (let wait; (wait = failed.pop());) {
        const { goroutine, value } = wait;
        const own = calls.get(numberOf(goroutine)) ?? wait.call;
        const call = own ?? CowrtCall.create(runtime.run, [], "callback", numberOf(goroutine));
        if (!own) CowrtCall.handOver(call);
        if (value instanceof ExitStatus) {
          hasExited = true;
          // What `main` returns later is no longer the status.
          for (const other of calls.values()) if (other !== call && other.kind === "main") other.kind = "callback";
        }
        // A main loop may go on using the locals of the function that set it.
        if (value !== "unwind") doomed.push(goroutine);
        settle(call, value, true);
      }
    };

    /** The guest has given control back. */
    const rest = () => {
      setSuspended(calls.size > 0);
      while (ended.length > 0) ended.splice(0).forEach((call) => call.tell?.());
    };

    // ---- Slices ----

    /**
     * Runs goroutines, and gives the guest's last answer.
     * @param {bigint} nanoseconds
     */
    const advance = (nanoseconds) => {
      setSuspended(false);
      let state;
      do {
        // The second request says that the import has stopped.
        for (let goroutine; (goroutine = doomed.pop());) runtime.cancel(goroutine, 0), runtime.cancel(goroutine, 1);
        depth++;
        try {
          state = runtime.run(nanoseconds);
        } catch (thrown) {
          hasTrapped = true;
          throw thrown;
        } finally {
          depth--;
        }
        refreshViews();
        const call = state === RETURNED || state === ENDED ? calls.get(HEAPU32[port + GOROUTINE]) : undefined;
        const thrown = state === ENDED ? takeException() : undefined;
        if (call) settle(call, state === RETURNED ? enter(call.entry, call.args, RESULTS, 0) : thrown, thrown !== undefined);
        endFailed();
      } while (state === RETURNED || state === ENDED || doomed.length > 0);
      isHeld = state === RUNNABLE && !isConcurrent;
      if (!isHeld) current = undefined;
      parked = undefined;
      const hasTimer = state !== IDLE && HEAPU32[port + TIMER + 1] !== 2 ** 32 - 1;
      if (state === RUNNABLE || over.size > 0) requestTick(0);
      else if (hasTimer) requestTick((HEAPU32[port + TIMER] + HEAPU32[port + TIMER + 1] * 2 ** 32) / 1e6);
      rest();
      return state;
    };

    /** @param {Wait} wait */
    const resume = (wait) => {
      runtime.wake(wait.goroutine);
      if (!isConcurrent) current = wait.call;
      advance(isConcurrent ? A_SLICE : PATIENCE);
    };

    /**
     * The guest has trapped or aborted where nobody has called it. Those who await a call are told, or else Emscripten.
     * @param {unknown} thrown
     */
    const report = (thrown) => {
      const awaited = [...calls.values()].filter((call) => call.promise);
      for (const call of awaited) settle(call, thrown, true);
      rest();
      if (awaited.length === 0) handleException(thrown);
    };

    const isStopped = () => ABORT || hasTrapped || (hasExited && isConcurrent);

    const setAlarm = createCowrtAlarm(() => {
      try {
        if (!isStopped() && (isHeld || over.size === 0)) advance(A_SLICE);
        for (const wait of over) {
          if (isHeld || isStopped()) break;
          over.delete(wait);
          resume(wait);
        }
      } catch (thrown) {
        report(thrown);
      }
    });

    /** @param {number} milliseconds */
    const requestTick = (milliseconds) => setAlarm(milliseconds, hasMainEnded && calls.size === 0);

    // ---- Waits ----

    /** @type {Driver["endWait"]} */
    const endWait = (wait, value, hasFailed) => {
      if (wait.isOver) return;
      wait.isOver = true;
      wait.value = value;
      wait.hasFailed = hasFailed;
      if (wait.goroutine === ZERO) return;
      if (depth > 0 || isHeld || over.size > 0 || isStopped()) return void (over.add(wait), requestTick(0));
      try {
        resume(wait);
      } catch (thrown) {
        report(thrown);
      }
    };

    /** @type {Driver["waitFor"]} */
    const waitFor = (begin, start) => {
      if (ABORT) return undefined;
      let wait;
      if (take(RESUMING) !== 0) {
        const number = HEAPU32[port + GOROUTINE];
        wait = /** @type {Wait} */ (waits[number]);
        waits[number] = undefined;
      } else {
        begin((wait = newWait()), start);
        if (!wait.isOver) return (begun = wait), ANY_RESULT;
      }
      if (wait.hasFailed) throw wait.value;
      return wait.value;
    };

    return {
      attach,
      guard,
      wrap,
      waitFor,
      endWait,
      isResuming: () => HEAPU32[port + RESUMING] !== 0,
      isParking: () => begun !== undefined,
      allowPreemption: (allows) => void (isNextPreemptible = allows),
    };
  },
});
