// One of Node's real directories, as a volume.

import * as fs from "node:fs";
import { join, sep } from "node:path";

import { refuse } from "../system/errno.js";
import { Type } from "../system/files/volume.js";

/** @import { OpenFile, Opening, Place, Status, Volume } from "../system/files/volume.js" */

const { O_CREAT, O_NOFOLLOW, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY } = fs.constants;

/** Windows would read these as parts of a path, or as devices. */
const SPECIAL_NAME = /[\\:]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

/**
 * @param {fs.BigIntStats} stats
 * @returns {Status}
 */
function statusOf(stats) {
  const other = stats.isDirectory() ? Type.DIRECTORY : stats.isSymbolicLink() ? Type.LINK : Type.UNKNOWN;
  const { ino: inode, nlink: links, size, atimeNs: accessed, mtimeNs: modified, ctimeNs: changed } = stats;
  return { type: stats.isFile() ? Type.FILE : other, inode, links, size, accessed, modified, changed };
}

/** @param {bigint} nanoseconds */
const seconds = (nanoseconds) => Number(nanoseconds) / 1e9;

/**
 * Has each method refuse what the system does.
 * @template {Record<string, (...args: any[]) => unknown>} T
 * @param {T} methods
 * @returns {T}
 */
function refusing(methods) {
  const entries = Object.entries(methods).map(([name, method]) => [
    name,
    (/** @type {unknown[]} */ ...args) => {
      try {
        return method(...args);
      } catch (error) {
        if (error instanceof Error && "code" in error) refuse(String(error.code));
        throw error;
      }
    },
  ]);
  return Object.fromEntries(entries);
}

/**
 * @param {string} path
 * @param {Opening} how
 * @returns {OpenFile}
 */
function open(path, { reads, writes, creates, truncates }) {
  const access = writes ? (reads ? O_RDWR : O_WRONLY) : O_RDONLY;
  const fd = fs.openSync(path, access | O_NOFOLLOW | (creates ? O_CREAT : 0) | (truncates ? O_TRUNC : 0));
  return refusing({
    status: () => statusOf(fs.fstatSync(fd, { bigint: true })),
    read: (into, position) => fs.readSync(fd, into, 0, into.length, position),
    write: (bytes, position) => fs.writeSync(fd, bytes, 0, bytes.length, position ?? fs.fstatSync(fd).size),
    resize: (size) => fs.ftruncateSync(fd, size),
    setTimes: (accessed, modified) => fs.futimesSync(fd, seconds(accessed), seconds(modified)),
    sync: () => fs.fsyncSync(fd),
    close: () => fs.closeSync(fd),
  });
}

/**
 * @param {string | URL} directory
 * @returns {Volume}
 */
export function openDirectory(directory) {
  const root = fs.realpathSync(directory);
  fs.opendirSync(root).closeSync();
  /** @param {Place} place */
  const at = (place) =>
    sep === "\\" && place.some((name) => SPECIAL_NAME.test(name)) ? refuse("EPERM") : join(root, place.join(sep));
  /** @param {Place} place one that is to be removed or replaced, as the root must not be */
  const inside = (place) => (place.length === 0 ? refuse("EBUSY") : at(place));
  return refusing({
    status(place) {
      const stats = fs.lstatSync(at(place), { bigint: true, throwIfNoEntry: false });
      return stats && statusOf(stats);
    },
    open: (place, how) => open(at(place), how),
    list: (place) => fs.readdirSync(at(place)),
    mkdir: (place) => fs.mkdirSync(at(place)),
    rmdir: (place) => fs.rmdirSync(inside(place)),
    unlink: (place) => fs.unlinkSync(at(place)),
    rename: (from, to) => fs.renameSync(inside(from), inside(to)),
    link: (from, to) => fs.linkSync(at(from), at(to)),
    symlink: (target, place) => fs.symlinkSync(target, at(place)),
    readlink: (place) => fs.readlinkSync(at(place)),
    setTimes: (place, accessed, modified) => fs.lutimesSync(at(place), seconds(accessed), seconds(modified)),
  });
}
