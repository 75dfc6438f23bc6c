// The types of the libraries here, and what they use of Emscripten's, whose functions are all in one scope.

/** What is called: `main`, an export by its name, a function pointer, `raise`, or the constructors or destructors. */
type Kind = "main" | "export" | "callback" | "signal" | "system";

/** A call of an export that has come back without its result. */
interface Call {
  entry: Function;
  args: unknown[];
  kind: Kind;
  /** The number of its goroutine. */
  number: number;
  /** Whether `ccall` or embind has taken its promise. */
  isAwaited: boolean;
  promise?: Promise<unknown>;
  /** Returns or throws as the call did, once that has ended. */
  outcome?: () => unknown;
  /** Passes the outcome on. */
  tell?: () => void;
}

/** A call of an import that waits, or that has thrown. */
interface Wait {
  /** 0 until it is parked. */
  goroutine: bigint;
  call: Call | undefined;
  isOver: boolean;
  hasFailed: boolean;
  /** Its result, or what it has thrown. */
  value: unknown;
}

interface Driver {
  /** Takes the instance over, given a way to find each export of the runtime's. */
  attach(own: (name: string) => any): void;
  /** Makes a function fit to be imported. */
  guard(body: Function, isSystem: boolean): (...args: unknown[]) => unknown;
  /** Makes an export fit to be called. */
  wrap(entry: Function, kind: Kind): (...args: unknown[]) => unknown;
  /** In an import: begins a wait, or gives the result of the one from which its caller has been woken. */
  waitFor<T>(begin: (wait: Wait, start: T) => void, start: T): unknown;
  endWait(wait: Wait, value: unknown, hasFailed: boolean): void;
  isResuming(): boolean;
  isParking(): boolean;
  /** Says whether the next call of an export may return before it first waits. */
  allowPreemption(allows: boolean): void;
}

type Ccall = (name: string, result: string | null, types?: string[], values?: any[], options?: { async?: boolean }) => any;

// Ours. Emscripten makes a variable of each property of a library whose name starts with `$`.
declare const CowrtAbi: Record<string, number>;
declare const CowrtCall: {
  create(entry: Function, args: unknown[], kind: Kind, number: number): Call;
  handOver(call: Call): Promise<unknown> | undefined;
  promiseOf(call: Call): Promise<unknown>;
};
declare const Asyncify: { currData: Call | null; driver: Driver; handleAsync<T>(start: () => Promise<T>): T };
declare const cowrtIsWide: boolean;
declare let cowrtTag: unknown;
declare function getCppExceptionTag(): unknown;
declare const cowrtOutput: { line: string; cause: string };
declare const ccallOnStack: Ccall;
declare function convertUnguardedFunction(body: Function, signature: string): Function;
declare function createCowrtAlarm(tick: () => void): (milliseconds: number, isInBackground: boolean) => void;
declare function createCowrtDriver(asyncify: { currData: Call | null }): Driver;
declare function createCowrtSuspension(pausesLoop: () => boolean): (isSuspended: boolean) => void;

// Emscripten's, while it reads a library.
declare const LibraryManager: { library: Record<string, unknown> };
declare const MEMORY64: number;
declare function addToLibrary(library: Record<string, unknown>): void;

// Emscripten's, in its output.
declare const ABORT: boolean;
declare const ENVIRONMENT_IS_NODE: boolean;
declare const HEAPU8: Uint8Array;
declare const HEAPU32: Uint32Array;
declare const MainLoop: { func: unknown; scheduler: unknown; pause(): void; resume(): void } | undefined;
declare const Module: Record<string, any>;
declare class ExitStatus {}
declare function UTF8ToString(start: number, bytes: number): string;
declare function _free(block: number): void;
declare function _malloc(bytes: number): number;
declare function abort(cause: string): never;
declare function callUserCallback(callback: () => void): void;
declare function err(line: string): void;
declare function exitJS(status: number, isImplicit: boolean): void;
declare function handleException(thrown: unknown): void;
declare function intArrayFromString(text: string, hasNoZero: boolean): number[];
declare function out(line: string): void;
declare function runtimeKeepalivePop(): void;
declare function runtimeKeepalivePush(): void;
declare function stringToNewUTF8(text: string): number;
declare function updateMemoryViews(): void;
