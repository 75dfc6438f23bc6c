// What a tree of files offers, whether it is in memory or the host's, and how a guest's path is followed in one.

import { refuse } from "../errno.js";

/** WASI's types of file. */
export const Type = { UNKNOWN: 0, TERMINAL: 2, DIRECTORY: 3, FILE: 4, LINK: 7 };

/** @typedef {readonly string[]} Place The names from a volume's root on, none but the last of which is a link. */

/**
 * Times are in nanoseconds.
 * @typedef {{ type: number, inode: bigint, links: bigint, size: bigint, accessed: bigint, modified: bigint, changed: bigint }} Status
 */

/**
 * @typedef {object} OpenFile
 * @property {() => Status} status
 * @property {(into: Uint8Array, position: number) => number} read
 * @property {(bytes: Uint8Array, position: number | undefined) => number} write without a position, at the end
 * @property {(size: number) => void} resize
 * @property {(accessed: bigint, modified: bigint) => void} setTimes
 * @property {() => void} [sync]
 * @property {() => void} [close]
 */

/** @typedef {{ reads: boolean, writes: boolean, creates: boolean, truncates: boolean }} Opening */

/**
 * None of these follows a link. Each refuses as its namesake in POSIX does.
 * @typedef {object} Volume
 * @property {(place: Place) => Status | undefined} status
 * @property {(place: Place, how: Opening) => OpenFile} open
 * @property {(place: Place) => string[]} list
 * @property {(place: Place) => void} mkdir
 * @property {(place: Place) => void} rmdir
 * @property {(place: Place) => void} unlink
 * @property {(from: Place, to: Place) => void} rename
 * @property {(from: Place, to: Place) => void} link
 * @property {(target: string, place: Place) => void} symlink
 * @property {(place: Place) => string} readlink
 * @property {(place: Place, accessed: bigint, modified: bigint) => void} setTimes
 */

/** @param {number} milliseconds as `Date.now` gives them */
export const toTimestamp = (milliseconds) => BigInt(milliseconds) * 1_000_000n;

/** Linux's limits. */
const MOST_LINKS = 40;
const LONGEST_NAME = 255;

/**
 * Follows a path from a directory, and never out of it. The directory's own names are checked again, since the guest may
 * have put a link in the place of one.
 * @param {Volume} volume
 * @param {Place} directory
 * @param {string} path
 * @param {boolean} follows whether a link at its end is followed
 * @returns {{ place: Place, status: Status | undefined, wantsDirectory: boolean }}
 */
export function resolve(volume, directory, path, follows) {
  /** @type {string[]} */
  const place = [];
  for (const name of directory) {
    place.push(name);
    if (volume.status(place)?.type !== Type.DIRECTORY) refuse("ENOENT");
  }
  /** @type {string[]} those that are left, last first */
  const names = [];
  let [links, wantsDirectory] = [0, false];
  /** @param {string} text */
  function enter(text) {
    if (text === "") refuse("ENOENT");
    if (text.startsWith("/")) refuse("EPERM");
    if (text.includes("\0")) refuse("EINVAL");
    wantsDirectory ||= names.length === 0 && text.endsWith("/");
    for (const name of text.split("/").reverse()) if (name !== "") names.push(name);
  }
  enter(path);
  for (let name; (name = names.pop()) !== undefined;) {
    if (name === ".." && place.length === directory.length) refuse("EPERM");
    if (name === "..") place.pop();
    if (name === ".." || name === ".") continue;
    if (name.length > LONGEST_NAME) refuse("ENAMETOOLONG");
    place.push(name);
    const [status, isLast] = [volume.status(place), names.length === 0];
    if (status?.type === Type.LINK && (!isLast || follows || wantsDirectory)) {
      if (++links > MOST_LINKS) refuse("ELOOP");
      enter(volume.readlink(place));
      place.pop();
    } else if (status === undefined ? !isLast : status.type !== Type.DIRECTORY && (!isLast || wantsDirectory)) {
      refuse(status ? "ENOTDIR" : "ENOENT");
    } else if (isLast) {
      return { place, status, wantsDirectory };
    }
  }
  return { place, status: volume.status(place), wantsDirectory };
}
