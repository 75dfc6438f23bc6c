// WASI's calls on paths.

import { toBytes } from "../../guest/memory.js";
import { createDecoder } from "../../platform/text.js";
import { refuse } from "../errno.js";
import { Right, newTimes, writeSize, writeStatus } from "./records.js";
import { Type, resolve } from "./volume.js";

/** @import { Memory } from "../../guest/memory.js" */
/** @import { Descriptors } from "./descriptors.js" */

const Open = { CREATE: 1, DIRECTORY: 2, EXCLUSIVE: 4, TRUNCATE: 8 };

/** Of the flags for looking a path up. */
const FOLLOW = 1;

/** Linux's `PATH_MAX`. */
const LONGEST_PATH = 4096;

/**
 * @param {Memory} memory
 * @param {Descriptors} fds
 * @returns {Record<string, (...args: any[]) => void>}
 */
export function pathCalls(memory, fds) {
  const decoder = createDecoder(true);

  /** @type {(start: number, length: number) => string} */
  function text(start, length) {
    const bytes = length < LONGEST_PATH ? memory.view(start, length) : refuse("ENAMETOOLONG");
    try {
      return decoder.decode(bytes);
    } catch {
      return refuse("EILSEQ");
    }
  }

  /**
   * @param {number} fd
   * @param {number} start
   * @param {number} length
   */
  function find(fd, start, length, flags = 0) {
    const [{ volume, place }, path] = [fds.directory(fd), text(start, length)];
    const isDots = /(^|\/)\.\.?\/*$/.test(path);
    return { volume, isDots, ...resolve(volume, place, path, (flags & FOLLOW) !== 0) };
  }

  /**
   * @param {ReturnType<typeof find>} from
   * @param {ReturnType<typeof find>} to
   * @param {"rename" | "link"} method
   */
  function join(from, to, method) {
    if (from.volume !== to.volume) refuse("EXDEV");
    if (method === "rename" && (from.isDots || to.isDots)) refuse("EBUSY");
    if (to.wantsDirectory && from.status && from.status.type !== Type.DIRECTORY) refuse("ENOTDIR");
    from.volume[method](from.place, to.place);
  }

  return {
    path_open(fd, lookup, start, length, how, rights, _inherited, flags, result) {
      const [creates, truncates] = [(how & Open.CREATE) !== 0, (how & Open.TRUNCATE) !== 0];
      const isExclusive = creates && (how & Open.EXCLUSIVE) !== 0;
      if (creates && how & Open.DIRECTORY) refuse("EINVAL");
      const { volume, place, status, wantsDirectory } = find(fd, start, length, isExclusive ? 0 : lookup);
      const [reads, writes] = [(rights & Right.READ) !== 0n, (rights & Right.WRITE) !== 0n];
      memory.offset(result, 4);
      if (status && isExclusive) refuse("EEXIST");
      if (status?.type === Type.DIRECTORY) {
        if (writes || creates || truncates) refuse("EISDIR");
        return writeSize(memory, result, fds.add({ type: status.type, flags, directory: { volume, place } }));
      }
      if (status && how & Open.DIRECTORY) refuse("ENOTDIR");
      if (status?.type === Type.LINK) refuse("ELOOP");
      if (wantsDirectory && creates) refuse("EISDIR");
      const file = volume.open(place, { reads, writes, creates, truncates });
      writeSize(memory, result, fds.add({ type: status?.type ?? Type.FILE, reads, writes, flags, file }));
    },
    path_filestat_get(fd, lookup, start, length, result) {
      writeStatus(memory, result, find(fd, start, length, lookup).status ?? refuse("ENOENT"));
    },
    path_filestat_set_times(fd, lookup, start, length, accessed, modified, flags) {
      const { volume, place, status } = find(fd, start, length, lookup);
      volume.setTimes(place, ...newTimes(status ?? refuse("ENOENT"), accessed, modified, flags));
    },
    path_create_directory(fd, start, length) {
      const { volume, place } = find(fd, start, length);
      volume.mkdir(place);
    },
    path_remove_directory(fd, start, length) {
      const { volume, place, isDots } = find(fd, start, length);
      volume.rmdir(isDots ? refuse("EINVAL") : place);
    },
    path_unlink_file(fd, start, length) {
      const { volume, place } = find(fd, start, length);
      volume.unlink(place);
    },
    path_rename(fd, start, length, otherFd, otherStart, otherLength) {
      join(find(fd, start, length), find(otherFd, otherStart, otherLength), "rename");
    },
    path_link(fd, lookup, start, length, otherFd, otherStart, otherLength) {
      join(find(fd, start, length, lookup), find(otherFd, otherStart, otherLength), "link");
    },
    path_symlink(targetStart, targetLength, fd, start, length) {
      const target = text(targetStart, targetLength);
      if (target.startsWith("/")) refuse("EPERM");
      const { volume, place, status, wantsDirectory } = find(fd, start, length);
      volume.symlink(target === "" || (wantsDirectory && !status) ? refuse("ENOENT") : target, place);
    },
    path_readlink(fd, start, length, output, room, result) {
      const { volume, place } = find(fd, start, length);
      writeSize(memory, result, memory.write(output, toBytes(volume.readlink(place)).subarray(0, room)));
    },
  };
}
