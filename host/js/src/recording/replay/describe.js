// Events in words, for the report of a divergence.

import { WASI_MODULE } from "../../system/wasi.js";
import { NOTHING, checksum, hexadecimal } from "../bytes.js";
import { End, Kind } from "../format/events.js";
import { Request } from "../journal.js";
import { SystemCall } from "../system.js";

/** @import { Event } from "../format/events.js" */

/**
 * A file's text must not steer the terminal.
 * @param {Uint8Array | string} text
 */
export function printable(text) {
  return (typeof text === "string" ? text : new TextDecoder().decode(text)).replace(
    /\p{Cc}/gu,
    " ",
  );
}

/** @param {Pick<Event, "kind" | "numbers"> & Partial<Event>} event */
export function describe({ kind, name = "", numbers, bytes = NOTHING }) {
  const [first, ...rest] = numbers;
  const list = numbers.join(", ");
  switch (kind) {
    case Kind.ENTER:
      return `the host's call of the export ${printable(name)}(${list})`;
    case Kind.RETURN:
      return list === "" ? "a return to the host" : `a return to the host with ${list}`;
    case Kind.IMPORT:
      return `a call of ${printable(name)}(${list})`;
    case Kind.RESULT:
      return `an import's return with (${list})`;
    case Kind.WRITE:
      return `the host's write of ${bytes.length} bytes at 0x${first.toString(16)}`;
    case Kind.SYSTEM:
      return `a call of ${printable(name.replace(`${WASI_MODULE}.`, ""))}(${SystemCall.find(name)?.describe(rest) ?? ""})`;
    case Kind.CLOCK:
      return `a reading of ${["the wall clock", "the monotonic clock"][Number(first)] ?? `clock ${first}`}`;
    case Kind.NOTE:
      return describeNote(numbers, bytes);
    case Kind.END:
      if (first === End.EXIT) return `an exit with status ${BigInt.asIntN(32, rest[0])}`;
      return first === End.TRAP ? `a trap: ${printable(bytes)}` : "the host's closing of the guest";
    default:
      return "the host's write to the port";
  }
}

/**
 * @param {bigint[]} numbers
 * @param {Uint8Array} bytes
 */
function describeNote([request, topic, moment, allocation], bytes) {
  let what = "an effect of the collector's";
  if (request === Request.VALUE) what = "a reading of the collector's state";
  if (request === Request.PACE) what = "a plan for idle collection";
  const contents = `${bytes.length} bytes with checksum ${hexadecimal(checksum(bytes))}`;
  return `${what} (topic ${topic}, safepoint ${moment}, allocation ${allocation}, ${contents})`;
}
