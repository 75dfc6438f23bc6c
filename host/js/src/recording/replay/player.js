// Stands in for the recorded host: makes its calls, and checks each of the guest's against the next event.

import { ExitError } from "../../errors.js";
import { trapError } from "../../guest/failure.js";
import { toBytes } from "../../guest/memory.js";
import { NOTHING, areEqual, littleEndian, store } from "../bytes.js";
import { RecordingError } from "../errors.js";
import { End, Kind } from "../format/events.js";
import { Journal, JournalMode, Origin, Request } from "../journal.js";
import { follow } from "../recorder.js";
import { SystemCall } from "../system.js";
import { Type, fromBits, listResults, toBits } from "../types.js";
import { Addresses } from "./addresses.js";
import { printable } from "./describe.js";
import { isNote } from "./script.js";

/** @import { Event } from "../format/events.js" */
/** @import { Signature } from "../types.js" */
/** @import { Script } from "./script.js" */
/** @import { World } from "./world.js" */

/** By this a runtime without WASI reads its settings. One without a journal cannot be given others. */
const BARE_SETTINGS = "cowrt_host.settings";
const NO_OTHER_SETTINGS =
  "this module replays only under its recorded settings: give none, or link it without -Oz and record again";

/** @param {Event} end */
function stopped({ bytes }) {
  const cause = printable(bytes) || "it was closed";
  return new RecordingError(
    "stopped",
    `the recording ends where its host stopped the guest: ${cause}`,
  );
}

export class Player {
  #script;
  #world;
  #settings;
  /** Whether the guest's addresses and collections may differ from the recorded ones. */
  #isLoose;
  /** @type {Map<string, Signature & { run: Function }>} */
  #exports = new Map();
  /** @type {() => Uint8Array} */
  #memory = () => NOTHING;
  /** @type {Journal | undefined} */
  #journal;
  #addresses = new Addresses();
  #port = 0n;
  /** @type {{ thrown: unknown } | undefined} why the guest is being unwound, even if it catches that */
  #failure;

  /**
   * @param {Script} script
   * @param {World} world
   * @param {string} settings
   * @param {boolean} isLoose
   */
  constructor(script, world, settings, isLoose) {
    this.#script = script;
    this.#world = world;
    this.#settings = toBytes(settings.trim());
    this.#isLoose = isLoose;
  }

  /**
   * @param {WebAssembly.Exports} exports
   * @param {Map<string, Signature>} signatures
   * @param {boolean} mayHaveJournal
   */
  attach(exports, signatures, mayHaveJournal) {
    signatures.forEach((signature, name) =>
      this.#exports.set(name, { ...signature, run: /** @type {Function} */ (exports[name]) }),
    );
    this.#memory = follow(exports.memory);
    if (mayHaveJournal)
      this.#journal = Journal.find(
        this.#memory(),
        this.#isLoose ? JournalMode.LOOSE : JournalMode.EXACT,
      );
  }

  /**
   * @param {string} name with its module in front
   * @param {Signature} signature
   * @returns {Function} what the guest imports
   */
  makeImport(name, signature) {
    const system = SystemCall.find(name);
    return (/** @type {unknown[]} */ ...args) => {
      if (this.#failure) throw this.#failure.thrown;
      try {
        const bits = toBits(signature.params, args);
        const results = system
          ? [this.#systemCall(name, system, bits)]
          : this.#ownImport(name, signature, bits);
        const values = fromBits(signature.results, results);
        return values.length > 1 ? values : values[0];
      } catch (thrown) {
        this.#failure ??= { thrown };
        throw thrown;
      }
    };
  }

  /** Repeats the host's next act between calls. The guest's end is an `ExitError`, as an exit always is. */
  step() {
    const { next } = this.#script;
    const [how, status] = next.numbers;
    if (next.kind !== Kind.END || (how !== End.EXIT && how !== End.CLOSED)) return this.#act();
    throw new ExitError(how === End.EXIT ? Number(BigInt.asIntN(32, status)) : 0);
  }

  #act() {
    const script = this.#script;
    const {
      kind,
      numbers: [address, word],
      bytes,
    } = script.next;
    if (kind === Kind.ENTER) return this.#call(script.next);
    if (kind === Kind.END) throw stopped(script.next);
    if (kind !== Kind.WRITE && kind !== Kind.PORT)
      throw script.diverged("the guest has left control with its host");
    const fits =
      kind === Kind.PORT
        ? store(this.#memory(), this.#port + address, littleEndian(word, 4))
        : store(this.#memory(), this.#isLoose ? this.#addresses.place(address) : address, bytes);
    if (!fits) throw script.diverged("that is outside memory");
    script.take();
  }

  /** @param {Event} event */
  #call({ name, numbers }) {
    const script = this.#script;
    const entry = this.#exports.get(name);
    if (entry === undefined) throw script.diverged("the module has no such export");
    const args = fromBits(entry.params, this.#pass(name, entry.params));
    let returned;
    try {
      returned = entry.run(...args);
    } catch (thrown) {
      this.#failure ??= { thrown: this.#trapped(thrown) };
    }
    if (this.#failure) throw this.#failure.thrown;
    const results = toBits(entry.results, listResults(entry.results, returned));
    const isPending = script.next.numbers.length === 0;
    if (script.next.kind !== Kind.RETURN || !(isPending || this.#agrees(entry.results, results))) {
      throw script.diverged({ kind: Kind.RETURN, numbers: results });
    }
    const [recorded] = script.take().numbers;
    if (name === "cowrt.attach") this.#port = results[0];
    if (name === "cowrt.buffer" && recorded && this.#isLoose)
      this.#addresses.lend(recorded, numbers[0]);
  }

  /**
   * A trap that the recording does not end in is a divergence.
   * @param {unknown} thrown
   */
  #trapped(thrown) {
    const [error, { kind, numbers }] = [trapError(thrown), this.#script.next];
    return kind === Kind.END && numbers[0] === End.TRAP
      ? error
      : this.#script.diverged(`a ${error.message}`);
  }

  /**
   * Takes the host's call or return, and gives the values that stand for those in it.
   * @param {string} name
   * @param {number[]} types
   */
  #pass(name, types) {
    const script = this.#script;
    if (script.next.numbers.length !== types.length)
      throw script.diverged(`${name} has ${types.length} values there`);
    const { numbers } = script.take();
    this.#resume();
    return this.#isLoose ? this.#translate(name, types, numbers) : numbers;
  }

  /**
   * @param {string} name
   * @param {number[]} types
   * @param {bigint[]} values
   */
  #translate(name, types, values) {
    const addresses = this.#addresses;
    const [first, second] = values;
    if (name === "cowrt.post") return [first, addresses.value(`${name} ${first}`, second, 0n)];
    if (/^cowrt\.(pin|unpin|release)$/.test(name)) {
      const actual = addresses.address(first);
      if (name !== "cowrt.pin") addresses.endLoan(first, name === "cowrt.unpin");
      return [actual];
    }
    if (name.startsWith("cowrt.")) return values;
    return values.map((value, at) =>
      types[at] < Type.I64 ? value : addresses.value(`${name} ${at}`, value, values[at - 1]),
    );
  }

  /**
   * Whether values from the guest are those of the next event.
   * @param {number[]} types
   * @param {bigint[]} values
   */
  #agrees(types, values) {
    const recorded = this.#script.next.numbers;
    return (
      recorded.length === values.length &&
      types.every((type, at) => {
        // Engines differ in the bits of a NaN.
        const [before, now] = fromBits([type, type], [recorded[at], values[at]]);
        if (type < Type.I64) return Object.is(before, now);
        return this.#isLoose
          ? this.#addresses.accept(recorded[at], values[at], this.#memory().length)
          : recorded[at] === values[at];
      })
    );
  }

  /** Comes last before the guest has control. It is not given that if nothing more is known of it. */
  #resume() {
    const script = this.#script;
    while (this.#isLoose && isNote(script.next, Request.PACE)) script.take();
    const { next } = script;
    if (next.kind === Kind.END && next.numbers[0] >= End.STOPPED) throw stopped(next);
    if (this.#isLoose)
      this.#journal?.setDue(
        this.#memory(),
        isNote(next, Request.MARK) ? next.numbers.slice(1, 4) : [0n, 0n, 0n],
      );
  }

  /**
   * @param {string} name
   * @param {Signature} signature
   * @param {bigint[]} args
   */
  #ownImport(name, { params, results }, args) {
    const script = this.#script;
    this.#journal?.origin(this.#memory(), name);
    if (
      script.next.kind !== Kind.IMPORT ||
      script.next.name !== name ||
      !this.#agrees(params, args)
    ) {
      throw script.diverged({ kind: Kind.IMPORT, name, numbers: args });
    }
    script.take();
    while (this.#script.next.kind !== Kind.RESULT) this.#act();
    return this.#pass(name, results);
  }

  /**
   * @param {string} name
   * @param {SystemCall} system
   * @param {bigint[]} args
   */
  #systemCall(name, system, args) {
    const [script, memory, journal] = [this.#script, this.#memory(), this.#journal];
    if (system.role === "exit") {
      const numbers = [End.EXIT, args[0] ?? 0n];
      const isSame =
        script.next.kind === Kind.END && areEqual(script.next.numbers.slice(0, 2), numbers);
      throw isSame
        ? new ExitError(Number(BigInt.asIntN(32, numbers[1])))
        : script.diverged({ kind: Kind.END, numbers });
    }
    if (!journal && name === BARE_SETTINGS && this.#settings.length > 0)
      throw new RecordingError("unrecordable", NO_OTHER_SETTINGS);
    const origin = journal?.origin(memory, name);
    if (origin === Origin.ASIDE) return this.#world.aside(memory, system, args);
    let result = 0n;
    if (journal && origin === Origin.REQUEST) journal.answer(memory, this.#serve(memory, journal));
    else result = this.#world.answer(memory, name, system, args);
    this.#resume();
    return result;
  }

  /**
   * Serves a request of the runtime's, and gives the answer.
   * @param {Uint8Array} memory
   * @param {Journal} journal
   */
  #serve(memory, journal) {
    const script = this.#script;
    const { numbers, bytes } = journal.request(memory);
    const [request] = numbers;
    if (request === Request.SETTINGS)
      return (store(bytes, 0, this.#settings), this.#settings.length);
    if (request === Request.LOOSEN) {
      this.#isLoose = true;
      journal.setMode(memory, JournalMode.LOOSE);
      return Number(script.hasMarksInAllocations);
    }
    const { next } = script;
    let fits = next.bytes.length === bytes.length;
    if (request === Request.MARK)
      fits = this.#isLoose ? next.bytes.length <= bytes.length : areEqual(next.bytes, bytes);
    if (next.kind !== Kind.NOTE || !areEqual(next.numbers, numbers) || !fits) {
      throw script.diverged({ kind: Kind.NOTE, numbers, bytes });
    }
    bytes.set(script.take().bytes);
    return next.bytes.length;
  }
}
