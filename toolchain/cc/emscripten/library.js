// The runtime's imports, and the functions of Emscripten's that must change for calls that overlap.
//
// Emscripten copies the text of each function here into its output, if something there needs it.

const { library } = LibraryManager;

/** @type {(name: string, newName: string) => void} keeps a function of Emscripten's that this file wraps */
const rename = (name, newName) => {
  library[newName] = library[name];
  library[`${newName}__deps`] = library[`${name}__deps`] ?? [];
  // It is still Emscripten's, and may use what is internal to that.
  library[`${newName}__user`] = false;
};
rename("$ccall", "$ccallOnStack");
rename("$convertJsFunctionToWasm", "$convertUnguardedFunction");

addToLibrary({
  // The imports of the runtime's own, which docs/reference/protocol.md describes for J32 and J64.
  cowrt__now: () => BigInt(Math.round(performance.now() * 1e6)),

  $cowrtOutput: { line: "", cause: "" },
  cowrt__write__deps: ["$cowrtOutput", "$UTF8ToString"],
  /** @type {(fd: number, start: number, bytes: number) => void} */
  cowrt__write: (fd, start, bytes) => {
    const lines = (cowrtOutput.line + UTF8ToString(start, bytes)).split("\n");
    cowrtOutput.line = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("cowrt: ")) cowrtOutput.cause = line;
      (fd === 1 ? out : err)(line);
    }
  },
  cowrt__write__sig: "vipp",

  cowrt__exit__deps: ["$cowrtOutput"],
  cowrt__exit: () => abort(cowrtOutput.cause),

  cowrt__settings__deps: ["$intArrayFromString"],
  /** @type {(start: number, capacity: number) => number} */
  cowrt__settings: (start, capacity) => {
    const text = Module["COWRT"] ?? (ENVIRONMENT_IS_NODE ? process.env["COWRT"] : undefined);
    const bytes = text ? intArrayFromString(text, true) : [];
    if (bytes.length <= capacity) HEAPU8.set(bytes, start);
    return bytes.length;
  },
  cowrt__settings__sig: "ppp",

  // The pass leaves the module no tag, so an exception that reaches JavaScript gets this one.
  $cowrtIsWide: `=${Boolean(MEMORY64)}`,
  $cowrtTag: "=undefined",
  $getCppExceptionTag__deps: ["$cowrtIsWide", "$cowrtTag"],
  $getCppExceptionTag: () =>
    (cowrtTag ??= new (/** @type {any} */ (WebAssembly).Tag)({ "parameters": [cowrtIsWide ? "i64" : "i32"] })),

  $ccall__deps: ["$ccallOnStack", "$Asyncify", "$runtimeKeepalivePop", "$stringToNewUTF8", "malloc", "free"],
  /**
   * Calls that wait may end in any order, so their strings and arrays cannot be on one stack.
   * @type {Ccall}
   */
  $ccall: (name, resultType, types = [], values = [], options = undefined) => {
    Asyncify.currData = null;
    if (!options?.["async"]) return ccallOnStack(name, resultType, types, values, options);
    /** @type {number[]} */
    const copies = [];
    /** @param {number} index */
    const isCopied = (index) => (types[index] === "string" || types[index] === "array") && (values[index] ?? 0) !== 0;
    const lowered = Array.from(values ?? [], (value, index) => {
      if (!isCopied(index)) return value;
      const copy = types[index] === "string" ? stringToNewUTF8(value) : _malloc(value.length);
      if (types[index] === "array") HEAPU8.set(value, copy);
      copies.push(copy);
      return copy;
    });
    const loweredTypes = lowered.map((_, index) => (isCopied(index) ? "pointer" : types[index]));
    const release = () => copies.forEach((copy) => ABORT || _free(copy));
    try {
      Asyncify.driver.allowPreemption(true);
      const result = ccallOnStack(name, resultType, loweredTypes, lowered, options);
      // Emscripten's keeps the runtime alive until the call has succeeded.
      result.then(release, () => (release(), runtimeKeepalivePop()));
      return result.then();
    } catch (error) {
      release();
      throw error;
    } finally {
      Asyncify.driver.allowPreemption(false);
    }
  },

  $convertJsFunctionToWasm__deps: ["$convertUnguardedFunction", "$Asyncify"],
  /**
   * A function that `addFunction` puts in the table is an import like any other.
   * @type {(body: Function, signature: string) => Function}
   */
  $convertJsFunctionToWasm: (body, signature) => convertUnguardedFunction(Asyncify.driver.guard(body, false), signature),
});
