// The least host that docs/reference/protocol.md describes, on a clock that only the guest moves:
// a reading takes a microsecond. It shares nothing with the libraries, so it tests the page too.
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// As in scripts/run-node.mjs: older Nodes can crash when node:wasi is reached by a fast API call.
setFlagsFromString("--no-turbo-fast-api-calls");

export const [SYNC, ASYNC, MAIN, RESULTS] = [0, 1, 2, 3];
export const [RETURNED, RUNNABLE, ASLEEP, WAITING, IDLE, ENDED] = [0, 1, 2, 3, 4, 5];
export const [ENDING, LATER, IN_IMPORT] = [0, 1, 2];
export const PARK = Symbol("the import waits");

const [MODE, STATE, RESUMING, GOROUTINE, SLICE, NANOSECONDS, LENGTH, MESSAGE] = [4, 8, 12, 16, 24, 32, 44, 48];
/** Long enough for the collector to make use of. */
const IDLE_SLICE = 4_000_000n;
const NO_TIMER = 2n ** 64n - 1n;

export class Exit extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Host {
  now = 1_000_000_000n;
  slice = 20_000n;
  clockReads = 0;
  /** The goroutines that wait for imports, oldest first. */
  parked = [];
  #results = new Map();
  #pending = new Map();

  constructor(path, { imports = {}, args = [], attach = true } = {}) {
    const wasi = new WASI({ version: "preview1", args: [path, ...args], env: process.env });
    const instance = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(path)), {
      host: new Proxy({}, { get: (_, name) => this.#waitable(imports[name]) }),
      wasi_snapshot_preview1: {
        ...wasi.wasiImport,
        clock_time_get: (_clock, _precision, out) => {
          this.clockReads++;
          this.memory.writeBigUInt64LE((this.now += 1000n), out);
          return 0;
        },
        poll_oneoff: () => {
          throw new Error("the guest waited");
        },
        proc_exit: (status) => {
          throw new Exit(status, this.message);
        },
      },
    });
    this.exports = instance.exports;
    wasi.initialize({ exports: { memory: this.exports.memory } });
    this.port = attach ? this.exports["cowrt.attach"]() : undefined;
    this.exports._initialize?.();
  }

  get memory() {
    return Buffer.from(this.exports.memory.buffer);
  }

  get message() {
    if (this.port === undefined) return "";
    return this.memory.toString("utf8", this.port + MESSAGE, this.port + MESSAGE + this.#get(LENGTH));
  }

  #get = (field) => this.memory.readUInt32LE(this.port + field);
  #set = (field, value) => this.memory.writeUInt32LE(value, this.port + field);
  #wide = (field) => this.memory.readBigUInt64LE(this.port + field);

  #waitable(work) {
    return (...args) => {
      if (this.port !== undefined && this.#get(RESUMING)) {
        this.#set(RESUMING, 0);
        return this.#results.get(this.#wide(GOROUTINE));
      }
      const result = work(...args);
      if (result !== PARK) return result;
      this.parked.push(this.exports["cowrt.park"]());
      return work.placeholder;
    };
  }

  wake(goroutine, results) {
    this.#results.set(goroutine, results);
    this.exports["cowrt.wake"](goroutine);
  }

  /** Starts a call, and gives a record that says how it is doing. */
  call(name, args = [], mode = ASYNC) {
    this.#set(MODE, mode);
    this.memory.writeBigUInt64LE(mode === SYNC ? 0n : this.slice, this.port + SLICE);
    const value = this.exports[name](...args);
    const call = { name, args, state: this.#get(STATE), id: this.#wide(GOROUTINE) };
    this.#set(STATE, RETURNED);
    if (call.state === RETURNED) call.value = value;
    else if (call.state !== ENDED) this.#pending.set(call.id, call);
    return call;
  }

  sync(name, ...args) {
    const call = this.call(name, args, SYNC);
    if (call.state !== RETURNED) throw new Error(`${name} would block`);
    return call.value;
  }

  cancel(call, importStopped = false) {
    return this.exports["cowrt.cancel"](call.id, importStopped);
  }

  /** Runs one slice. */
  run(nanoseconds = this.slice) {
    const state = this.exports["cowrt.run"](nanoseconds);
    if (state === RETURNED || state === ENDED) {
      const call = this.#pending.get(this.#wide(GOROUTINE));
      this.#pending.delete(call.id);
      call.state = state;
      this.#set(MODE, RESULTS);
      if (state === RETURNED) call.value = this.exports[call.name](...call.args);
      this.#set(MODE, SYNC);
    }
    return state;
  }

  /** Runs and sleeps until `call` is over, or only the host can bring anything about. */
  settle(call) {
    for (;;) {
      if (call?.state === RETURNED || call?.state === ENDED) return call.state;
      let state = this.run();
      if (state === ASLEEP) state = this.run(IDLE_SLICE);
      if (state !== ASLEEP && state !== WAITING && state !== IDLE) continue;
      if (this.#wide(NANOSECONDS) === NO_TIMER) return state;
      this.now += this.#wide(NANOSECONDS);
    }
  }
}
