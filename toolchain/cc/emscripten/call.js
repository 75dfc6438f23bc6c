// Who is told of the end of a call that has come back without its result.

addToLibrary({
  $CowrtCall__deps: ["$callUserCallback", "$exitJS", "$ExitStatus"],
  $CowrtCall: {
    /** @type {(entry: Function, args: unknown[], kind: Kind, number: number) => Call} */
    create: (entry, args, kind, number) => ({ entry, args, kind, number, isAwaited: false }),

    /**
     * Gives a direct caller a promise. For any other call, Emscripten does what it would have done after a return.
     * @param {Call} call
     */
    handOver(call) {
      if (call.kind === "export") return CowrtCall.promiseOf(call);
      call.tell = () =>
        callUserCallback(() => {
          const result = call.outcome?.();
          if (call.kind === "main") exitJS(Number(result), true);
        });
      return undefined;
    },

    /** @param {Call} call */
    promiseOf: (call) =>
      (call.promise ??= new Promise((resolve, reject) => {
        call.tell = () => {
          try {
            resolve(call.outcome?.());
          } catch (thrown) {
            // These two are how Emscripten leaves a call. The promise of a direct one may well be ignored.
            if (!call.isAwaited && (thrown === "unwind" || thrown instanceof ExitStatus)) resolve(undefined);
            else reject(thrown);
          }
        };
      })),
  },
});
