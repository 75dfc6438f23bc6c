// WASI's records for files, as they lie in the guest's memory.

import { refuse } from "../errno.js";
import { toTimestamp } from "./volume.js";

/** @import { Memory } from "../../guest/memory.js" */
/** @import { Status } from "./volume.js" */

export const Right = { READ: 1n << 1n, SEEK: 1n << 2n, TELL: 1n << 5n, WRITE: 1n << 6n, READDIR: 1n << 14n, ALL: (1n << 28n) - 1n };

/** Of a descriptor's flags. */
export const [APPEND, NONBLOCK] = [1, 4];

/** Of the flags that say which times to set. The one after each says "to now". */
const [SETS_ACCESSED, SETS_MODIFIED] = [1, 4];

/**
 * @param {Memory} memory
 * @param {number} address
 * @param {Status} status
 */
export function writeStatus(memory, address, { type, inode, links, size, accessed, modified, changed }) {
  const at = memory.offset(address, 64);
  [1n, inode, BigInt(type), links, size, accessed, modified, changed].forEach((field, index) =>
    memory.data.setBigUint64(at + 8 * index, field, true),
  );
}

/**
 * @param {Memory} memory
 * @param {number} address
 * @param {number} value
 */
export const writeSize = (memory, address, value) => memory.data.setUint32(memory.offset(address, 4), value, true);

/**
 * The times of access and of modification that a call asks for.
 * @param {Status} status
 * @param {bigint} accessed
 * @param {bigint} modified
 * @param {number} flags
 * @returns {[bigint, bigint]}
 */
export function newTimes(status, accessed, modified, flags) {
  /** @type {(flag: number, given: bigint, old: bigint) => bigint} */
  const choose = (flag, given, old) => {
    if (!(flags & (2 * flag))) return flags & flag ? given : old;
    return flags & flag ? refuse("EINVAL") : toTimestamp(Date.now());
  };
  return [choose(SETS_ACCESSED, accessed, status.accessed), choose(SETS_MODIFIED, modified, status.modified)];
}

/** @param {bigint} position a file's size, or a place in it */
export function toPosition(position) {
  if (position < 0n) refuse("EINVAL");
  return position > Number.MAX_SAFE_INTEGER ? refuse("EFBIG") : Number(position);
}
