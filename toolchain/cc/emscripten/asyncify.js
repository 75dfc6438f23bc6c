// Puts the driver behind the names that Emscripten's JavaScript, and its users', have for Asyncify.

addToLibrary({
  // Programs count on Asyncify, and on Emscripten's own `longjmp`, to bring in all but the first.
  $Asyncify__deps: ["$createCowrtAsyncify", "malloc", "free", "$stackSave", "$stackRestore"],
  $Asyncify: "=createCowrtAsyncify()",
  // Emscripten shows Asyncify the imports only if it has assertions.
  $Asyncify__postset: "getWasmImports = Asyncify.guardingImports(getWasmImports);",

  $createCowrtAsyncify__deps: ["$createCowrtDriver", "$CowrtCall", "$callUserCallback"],
  $createCowrtAsyncify: () => {
    const State = { Normal: 0, Unwinding: 1, Rewinding: 2, Disabled: 3 };
    /** @type {Map<string, Kind>} */
    const KINDS = new Map([["main", "main"], ["__main_argc_argv", "main"], ["raise", "signal"],
      ["__wasm_call_ctors", "system"], ["__funcs_on_exit", "system"]]);
    /** The runtime calls these where nothing can wait. */
    const SYSTEM = /^(cowrt__.*|clock_time_get)$/;

    /** @type {(wait: Wait, start: (wakeUp: (result?: unknown) => void) => void) => void} */
    const beginSleep = (wait, start) => start((result = 0) => driver.endWait(wait, result, false));

    /** @type {(wait: Wait, start: () => Promise<unknown>) => void} */
    const beginAsync = (wait, start) =>
      void start().then(
        (result = 0) => driver.endWait(wait, result, false),
        (reason) => driver.endWait(wait, reason, true),
      );

    /** @type {Driver["waitFor"]} */
    const waitFor = (begin, start) => {
      const callbacks = asyncify.sleepCallbacks.length > 0 && driver.isResuming() && asyncify.sleepCallbacks;
      const result = driver.waitFor(begin, start);
      if (callbacks) callbacks.forEach(callUserCallback);
      return result;
    };

    /** @param {WebAssembly.Table} table gets to give out wrappers, and to take them back */
    const wrapTable = (table) => {
      const { get, set } = WebAssembly.Table.prototype;
      /** @type {WeakMap<Function, Function>[]} */
      const [wrappers, originals] = [new WeakMap(), new WeakMap()];
      table.get = (slot) => {
        const entry = get.call(table, slot);
        if (entry === null || wrappers.has(entry)) return wrappers.get(entry) ?? null;
        const wrapper = driver.wrap(entry, "callback");
        wrappers.set(entry, wrapper);
        originals.set(wrapper, entry);
        return wrapper;
      };
      table.set = (slot, value) => set.call(table, slot, originals.get(value) ?? value);
    };

    const asyncify = {
      State,
      /** @type {Call | null} the last call into the guest, if it is pending */
      currData: null,
      /** @type {(() => void)[]} */
      sleepCallbacks: [],

      /** @param {Parameters<typeof beginSleep>[1]} start */
      handleSleep: (start) => waitFor(beginSleep, start),
      /** @param {Parameters<typeof beginAsync>[1]} start */
      handleAsync: (start) => waitFor(beginAsync, start),

      whenDone() {
        const call = /** @type {Call} */ (asyncify.currData);
        [asyncify.currData, call.isAwaited] = [null, true];
        return CowrtCall.promiseOf(call);
      },

      /** @param {() => Record<string, Record<string, unknown>>} getImports */
      guardingImports: (getImports) => () => {
        const imports = getImports();
        const own = imports["env"];
        for (const [name, body] of Object.entries(own))
          if (typeof body === "function" && name !== "cowrt__now") own[name] = driver.guard(body, SYSTEM.test(name));
        return imports;
      },

      instrumentWasmImports() {},

      /** @param {Record<string, any>} exports */
      instrumentWasmExports(exports) {
        driver.attach((name) => exports[`cowrt__${name}`]);
        const wrapped = Object.entries(exports).map(([name, value]) => {
          if (value instanceof WebAssembly.Table) wrapTable(value);
          const kind = KINDS.get(name) ?? (name.startsWith("dynCall_") ? "callback" : "export");
          return [name, typeof value === "function" ? driver.wrap(value, kind) : value];
        });
        return Object.fromEntries(wrapped);
      },
    };

    const driver = createCowrtDriver(asyncify);
    // In the literal, an accessor would make V8 look each property up in a dictionary.
    const get = () => (driver.isResuming() ? State.Rewinding : driver.isParking() ? State.Unwinding : State.Normal);
    return Object.defineProperty(Object.assign(asyncify, { driver }), "state", { get, set() {} });
  },
});
