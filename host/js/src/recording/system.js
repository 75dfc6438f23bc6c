// What the calls of WASI and of `cowrt_host` mean, apart from the addresses in them.
//
// A call's inputs are numbers that a replay compares. Its outputs are the bytes that it wrote, which
// a replay writes where its own guest asks.

import { BARE_MODULE } from "../system/bare.js";
import { WASI_MODULE } from "../system/wasi.js";
import { checksum, concat, hexadecimal, littleEndian, load, store, view } from "./bytes.js";

/** @typedef {[start: number, length: number]} Range */
/** @typedef {"exit" | "clock" | "now" | "write" | "close" | "renumber" | "sizes" | "strings"} Role */

const SUBSCRIPTION_BYTES = 48;
const EVENT_BYTES = 32;

/** A subscription's type, its clock or descriptor, and a clock's timeout and flags. */
const SUBSCRIPTION_FIELDS = [
  [8, 9],
  [16, 20],
  [24, 32],
  [40, 42],
];

/** How many arguments each part takes. A number is the size of an output, and takes one. */
const ARITY = {
  number: 1,
  text: 2,
  gather: 2,
  fill: 2,
  counted: 2,
  scatter: 2,
  ifRoom: 2,
  poll: 3,
};

/** @typedef {keyof typeof ARITY | number} Part as in docs/reference/recording-format.md */

const N = "number";

/** @type {Record<string, Part[]>} The parameters that a list leaves out are numbers. */
const PARTS = {
  args_get: [0, 0],
  args_sizes_get: [4, 4],
  clock_res_get: [N, 8],
  clock_time_get: [N, N, 8],
  environ_get: [0, 0],
  environ_sizes_get: [4, 4],
  fd_fdstat_get: [N, 24],
  fd_filestat_get: [N, 64],
  fd_pread: [N, "scatter", N, 4],
  fd_prestat_dir_name: [N, "fill"],
  fd_prestat_get: [N, 8],
  fd_pwrite: [N, "gather", N, 4],
  fd_read: [N, "scatter", 4],
  fd_readdir: [N, "counted", N, 4],
  fd_seek: [N, N, N, 8],
  fd_tell: [N, 8],
  fd_write: [N, "gather", 4],
  path_create_directory: [N, "text"],
  path_filestat_get: [N, N, "text", 64],
  path_filestat_set_times: [N, N, "text"],
  path_link: [N, N, "text", N, "text"],
  path_open: [N, N, "text", N, N, N, N, 4],
  path_readlink: [N, "text", "counted", 4],
  path_remove_directory: [N, "text"],
  path_rename: [N, "text", N, "text"],
  path_symlink: ["text", N, "text"],
  path_unlink_file: [N, "text"],
  poll_oneoff: ["poll", 4],
  random_get: ["fill"],
  sock_accept: [N, N, 4],
  sock_recv: [N, "scatter", N, 4, 2],
  sock_send: [N, "gather", N, 4],
};

/** @type {Record<string, Role>} */
const ROLES = {
  args_get: "strings",
  args_sizes_get: "sizes",
  clock_time_get: "clock",
  environ_get: "strings",
  environ_sizes_get: "sizes",
  fd_close: "close",
  fd_renumber: "renumber",
  fd_write: "write",
  proc_exit: "exit",
};

/** @type {Map<string, [Part[], Role?]>} */
const BARE = new Map([
  ["exit", [[], "exit"]],
  ["now", [[], "now"]],
  ["settings", [["ifRoom"]]],
  ["write", [[N, "text"], "write"]],
]);

export class SystemCall {
  #parts;
  #hasErrno;

  /**
   * @param {boolean} hasErrno whether its result is an error number, with which it has no outputs
   * @param {Part[]} parts
   * @param {Role} [role]
   */
  constructor(hasErrno, parts, role) {
    this.#hasErrno = hasErrno;
    this.#parts = parts;
    this.role = role;
  }

  /** @param {string} qualified `module.name` */
  static find(qualified) {
    const [, module, name] = /^([^.]*)\.(.*)$/s.exec(qualified) ?? [];
    const bare = module === BARE_MODULE && BARE.get(name);
    if (bare) return new SystemCall(false, ...bare);
    if (module !== WASI_MODULE) return undefined;
    return new SystemCall(true, Object.hasOwn(PARTS, name) ? PARTS[name] : [], ROLES[name]);
  }

  /**
   * Each part with its arguments. It stops at one that the module has given too few.
   * @param {readonly bigint[]} args
   */
  #split(args) {
    const all = [];
    for (let at = 0; ;) {
      /** @type {Part} */
      const part = this.#parts[all.length] ?? N;
      const own = args.slice(at, (at += typeof part === "number" ? 1 : ARITY[part]));
      if (at > args.length) return all;
      all.push({ part, first: own[0], own: own.map(Number) });
    }
  }

  /** @param {bigint} result */
  hasSucceeded(result) {
    return !this.#hasErrno || result === 0n;
  }

  /**
   * Numbers as they are, the lengths of buffers, and the lengths and checksums of what is read.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   */
  inputs(memory, args) {
    return this.#split(args).flatMap(({ part, first, own }) => {
      if (typeof part === "number") return [];
      if (part === N) return [first];
      if (part === "poll") {
        const fields = subscriptions(memory, own).flatMap((each) =>
          SUBSCRIPTION_FIELDS.slice(0, each[8] === 0 ? 4 : 2).map((field) =>
            each.subarray(...field),
          ),
        );
        return [own[2], checksum(concat(fields))].map(BigInt);
      }
      const ranges = pieces(memory, part, own);
      const length = BigInt(ranges.reduce((sum, [, each]) => sum + each, 0));
      if (part !== "text" && part !== "gather") return [length];
      return [
        length,
        BigInt(ranges.reduce((sum, range) => checksum(view(memory, ...range), sum), 0)),
      ];
    });
  }

  /**
   * The inputs, for a person to read.
   * @param {readonly bigint[]} inputs
   */
  describe(inputs) {
    const rest = [...inputs];
    const texts = [];
    const parts = this.#parts.filter((part) => typeof part !== "number");
    for (let first; (first = rest.shift()) !== undefined;) {
      const part = parts.shift() ?? N;
      const unit = part === "poll" ? "subscriptions" : "bytes";
      if (part === N) texts.push(first);
      else if (!["text", "gather", "poll"].includes(part)) texts.push(`room for ${first} bytes`);
      else texts.push(`${first} ${unit} with checksum ${hexadecimal(rest.shift() ?? 0)}`);
    }
    return texts.join(", ");
  }

  /**
   * A copy of the bytes that a write has taken.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   */
  taken(memory, args) {
    const ranges = this.#split(args)
      .slice(1, 2)
      .flatMap(({ part, own }) => pieces(memory, part, own));
    return concat(
      firstBytes(ranges, this.#count(memory, args)).map((range) => view(memory, ...range)),
    );
  }

  /**
   * The first output of a fixed size.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   */
  #count(memory, args) {
    const [first] = this.#fixed(args);
    return first ? Number(load(memory, first[0], 4)) : Infinity;
  }

  /**
   * @param {readonly bigint[]} args
   * @returns {Range[]} where the outputs of a fixed size are
   */
  #fixed(args) {
    return this.#split(args).flatMap(({ part, own }) =>
      typeof part === "number" ? [[own[0], part]] : [],
    );
  }

  /**
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   * @param {bigint} result
   * @returns {Range[]} where the others are, once those are in memory
   */
  #varying(memory, args, result) {
    const count = this.#count(memory, args);
    return this.#split(args).flatMap(({ part, own }) => {
      if (part === "fill") return [[own[0], own[1]]];
      if (part === "counted" || part === "scatter")
        return firstBytes(pieces(memory, part, own), count);
      if (part === "ifRoom" && result <= own[1]) return [[own[0], Number(result)]];
      return part === "poll" ? [[own[1], count * EVENT_BYTES]] : [];
    });
  }

  /**
   * What each subscription of a poll is called. That is often an address, so a recorded event has
   * the subscription's index instead.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   */
  userdata(memory, args) {
    if (this.#parts[0] !== "poll") return [];
    return subscriptions(memory, args.map(Number)).map((each) => load(each, 0, 8));
  }

  /**
   * The outputs of a call that has succeeded, unless they are strings.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   * @param {bigint} result
   * @param {readonly bigint[]} userdata
   */
  outputs(memory, args, result, userdata) {
    const ranges = [...this.#fixed(args), ...this.#varying(memory, args, result)];
    const outputs = concat(ranges.map((range) => view(memory, ...range)));
    if (userdata.length === 0) return outputs;
    const indices = new Map(userdata.map((name, index) => [name, index]));
    return renameEvents(outputs, (name) => indices.get(name));
  }

  /**
   * Writes outputs as the call did, and says whether they fit its arguments.
   * @param {Uint8Array} memory
   * @param {readonly bigint[]} args
   * @param {bigint} result
   * @param {Uint8Array} outputs
   */
  restore(memory, args, result, outputs) {
    if (this.role === "strings") {
      const starts = [...outputs.keys()].filter((at) => at === 0 || outputs[at - 1] === 0);
      const pointers = concat(starts.map((at) => littleEndian(args[1] + BigInt(at), 4)));
      return store(memory, args[0], pointers) && store(memory, args[1], outputs);
    }
    const userdata = this.userdata(memory, args);
    const all =
      userdata.length === 0
        ? outputs
        : renameEvents(outputs.slice(), (index) => userdata[Number(index)]);
    let done = 0;
    const put = (/** @type {Range} */ [start, length]) =>
      store(memory, start, all.subarray(done, (done += length)));
    return (
      this.#fixed(args).every(put) &&
      this.#varying(memory, args, result).every(put) &&
      done === all.length
    );
  }
}

/**
 * @param {Uint8Array} bytes
 * @param {number} size
 */
function chunks(bytes, size) {
  return Array.from({ length: bytes.length / size }, (_, index) => view(bytes, index * size, size));
}

/**
 * @param {Uint8Array} memory
 * @param {Part} part
 * @param {number[]} own
 * @returns {Range[]} a buffer, or what vectors name
 */
function pieces(memory, part, [start, length]) {
  if (part !== "gather" && part !== "scatter") return [[start, length]];
  return chunks(view(memory, start, 8 * length), 8).map((each) => [
    Number(load(each, 0, 4)),
    Number(load(each, 4, 4)),
  ]);
}

/**
 * @param {Range[]} ranges
 * @param {number} count
 * @returns {Range[]} cut to that many bytes in all
 */
function firstBytes(ranges, count) {
  return ranges.flatMap(([start, room]) => {
    const length = Math.min(room, count);
    count -= length;
    return length > 0 ? [[start, length]] : [];
  });
}

/**
 * @param {Uint8Array} memory
 * @param {number[]} own
 */
function subscriptions(memory, [start, , count]) {
  return chunks(view(memory, start, count * SUBSCRIPTION_BYTES), SUBSCRIPTION_BYTES);
}

/**
 * Replaces the userdata in a poll's outputs, which are its count and its events.
 * @param {Uint8Array} outputs
 * @param {(name: bigint) => number | bigint | undefined} rename
 */
function renameEvents(outputs, rename) {
  for (const event of chunks(outputs.subarray(4), EVENT_BYTES))
    event.set(littleEndian(rename(load(event, 0, 8)) ?? -1, 8));
  return outputs;
}
