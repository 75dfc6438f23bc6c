// A guest's descriptors, and WASI's calls on them.

import { VECTOR_BYTES } from "../../abi.js";
import { toBytes } from "../../guest/memory.js";
import { refuse } from "../errno.js";
import { cannotWait } from "../stdin.js";
import { APPEND, NONBLOCK, Right, newTimes, toPosition, writeSize, writeStatus } from "./records.js";
import { Type, resolve } from "./volume.js";

/** @import { Memory } from "../../guest/memory.js" */
/** @import { InputStream } from "../stdin.js" */
/** @import { OpenFile, Place, Status, Volume } from "./volume.js" */

/**
 * It has one of `file`, `source`, `sink` and `directory`.
 * @typedef {object} Descriptor
 * @property {number} type
 * @property {boolean} reads
 * @property {boolean} writes
 * @property {number} flags
 * @property {number} position
 * @property {OpenFile} [file]
 * @property {InputStream} [source]
 * @property {(chunk: Uint8Array) => void} [sink]
 * @property {{ volume: Volume, place: Place, mount?: string, listing?: string[] }} [directory]
 */

/** POSIX's `IOV_MAX`, and Linux's usual limit on descriptors. */
const MOST_VECTORS = 1024;
const MOST_DESCRIPTORS = 1 << 20;

const ENTRY_BYTES = 24;

/** Vectors may overlap, so their sum is no size that the host can be sure to allocate. */
const MOST_JOINED_BYTES = 1 << 20;

export class Descriptors {
  /** @type {(Descriptor | undefined)[]} */
  #all = [];
  /** No number below this is free. */
  #free = 0;

  /** @param {Partial<Descriptor> & { type: number }} descriptor */
  add(descriptor) {
    while (this.#all[this.#free]) this.#free++;
    if (this.#free >= MOST_DESCRIPTORS) refuse("EMFILE");
    this.#all[this.#free] = { reads: false, writes: false, flags: 0, position: 0, ...descriptor };
    return this.#free;
  }

  /** @param {number} fd */
  has(fd) {
    return this.#all[fd] !== undefined;
  }

  /** @param {number} fd */
  get(fd) {
    return this.#all[fd] ?? refuse("EBADF");
  }

  /** @param {number} fd */
  directory(fd) {
    return this.get(fd).directory ?? refuse("ENOTDIR");
  }

  /**
   * @param {number} from
   * @param {number} [to] the number that it takes over; without one, it is closed
   */
  move(from, to) {
    const [moved, closed] = [this.get(from), this.get(to ?? from)];
    if (from === to) return;
    this.#all[to ?? from] = moved;
    this.#all[from] = undefined;
    this.#free = Math.min(this.#free, from);
    (closed.file ?? closed.source)?.close?.();
  }

  closeAll() {
    for (const descriptor of this.#all.splice(0)) {
      try {
        descriptor?.file?.close?.();
      } catch {
        // The guest has ended, so nobody is left to tell.
      }
    }
  }
}

/**
 * @param {Descriptor} descriptor
 * @returns {Status}
 */
function statusOf({ type, file, directory }) {
  if (directory) return resolve(directory.volume, directory.place, ".", true).status ?? refuse("ENOENT");
  return file?.status() ?? { type, inode: 0n, links: 0n, size: 0n, accessed: 0n, modified: 0n, changed: 0n };
}

/**
 * libc writes a line as what it had buffered and the rest, and a reader expects one chunk.
 * @param {Uint8Array[]} views
 * @param {(chunk: Uint8Array) => void} sink
 * @returns {number} how many bytes it took
 */
function send(views, sink) {
  const total = views.reduce((sum, view) => sum + view.length, 0);
  if (total > MOST_JOINED_BYTES) {
    for (const view of views) sink(view.slice());
  } else {
    const chunk = new Uint8Array(total);
    views.reduce((at, view) => (chunk.set(view, at), at + view.length), 0);
    sink(chunk);
  }
  return total;
}

/**
 * @param {Memory} memory
 * @param {Descriptors} fds
 * @returns {Record<string, (...args: any[]) => void>}
 */
export function descriptorCalls(memory, fds) {
  /** @param {number} fd */
  const fileOf = (fd) => fds.get(fd).file ?? refuse(fds.get(fd).directory ? "EBADF" : "ESPIPE");

  /** @type {(vectors: number, count: number) => Uint8Array[]} */
  function viewsOf(vectors, count) {
    if (count > MOST_VECTORS) refuse("EINVAL");
    const [first, { data }] = [memory.offset(vectors, count * VECTOR_BYTES), memory];
    const views = [];
    for (let at = first; at < first + count * VECTOR_BYTES; at += VECTOR_BYTES) {
      views.push(memory.view(data.getUint32(at, true), data.getUint32(at + 4, true)));
    }
    return views;
  }

  /**
   * Reads or writes until one vector is not filled or not taken whole.
   * @param {number} vectors
   * @param {number} count
   * @param {number} result
   * @param {(bytes: Uint8Array, done: number) => number} move
   */
  function transfer(vectors, count, result, move) {
    let done = 0;
    for (const view of viewsOf(vectors, count)) {
      const moved = view.length > 0 ? move(view, done) : 0;
      done += moved;
      if (moved < view.length) break;
    }
    writeSize(memory, result, done);
    return done;
  }

  /** @type {(fd: number, vectors: number, count: number, start: number, result: number) => number} */
  function read(fd, vectors, count, start, result) {
    if (!fds.get(fd).reads) refuse("EBADF");
    const file = fileOf(fd);
    return transfer(vectors, count, result, (into, done) => file.read(into, start + done));
  }

  /** @type {(fd: number, vectors: number, count: number, start: number, result: number) => number} */
  function write(fd, vectors, count, start, result) {
    const [file, { writes, flags }] = [fileOf(fd), fds.get(fd)];
    if (!writes) refuse("EBADF");
    return transfer(vectors, count, result, (bytes, done) => file.write(bytes, flags & APPEND ? undefined : start + done));
  }

  /** @type {(fd: number, offset: bigint, whence: number, result: number) => void} */
  function seek(fd, offset, whence, result) {
    const [file, descriptor] = [fileOf(fd), fds.get(fd)];
    const origin = whence === 2 ? file.status().size : ([0, descriptor.position][whence] ?? refuse("EINVAL"));
    descriptor.position = toPosition(BigInt(origin) + offset);
    memory.data.setBigUint64(memory.offset(result, 8), BigInt(descriptor.position), true);
  }

  /** @param {number} fd */
  const mountOf = (fd) => toBytes(fds.get(fd).directory?.mount ?? refuse("EBADF"));

  return {
    fd_read(fd, vectors, count, result) {
      const descriptor = fds.get(fd);
      const { source, flags } = descriptor;
      if (source === undefined) return void (descriptor.position += read(fd, vectors, count, descriptor.position, result));
      transfer(vectors, count, result, (into, done) => {
        if (done > 0 && source.size === 0) return 0;
        if (source.poll()) return source.read(into);
        if (flags & NONBLOCK) refuse("EAGAIN");
        throw cannotWait();
      });
    },
    fd_pread: (fd, vectors, count, start, result) => void read(fd, vectors, count, toPosition(start), result),
    fd_write(fd, vectors, count, result) {
      const descriptor = fds.get(fd);
      const { sink, flags } = descriptor;
      if (sink) return writeSize(memory, result, send(viewsOf(vectors, count), sink));
      const done = write(fd, vectors, count, descriptor.position, result);
      descriptor.position = flags & APPEND && done > 0 ? Number(fileOf(fd).status().size) : descriptor.position + done;
    },
    fd_pwrite: (fd, vectors, count, start, result) => void write(fd, vectors, count, toPosition(start), result),
    fd_seek: seek,
    fd_tell: (fd, result) => seek(fd, 0n, 1, result),
    fd_close: (fd) => fds.move(fd),
    fd_renumber: (from, to) => fds.move(from, to),
    fd_sync: (fd) => fds.get(fd).file?.sync?.(),
    fd_datasync: (fd) => fds.get(fd).file?.sync?.(),
    fd_advise: (fd) => void fileOf(fd),
    fd_allocate(fd, start, length) {
      const [file, end] = [fds.get(fd).writes ? fileOf(fd) : refuse("EBADF"), toPosition(start + length)];
      if (end > file.status().size) file.resize(end);
    },

    // libc takes a character device that cannot seek for a terminal, and a directory's rights for those of all in it.
    fd_fdstat_get(fd, result) {
      const { type, flags, reads, writes, file, directory } = fds.get(fd);
      const lacking = (reads ? 0n : Right.READ) | (writes ? 0n : Right.WRITE) | (file || directory ? 0n : Right.SEEK | Right.TELL);
      const readdir = directory ? 0n : Right.READDIR;
      const [at, { data }] = [memory.offset(result, 24), memory];
      data.setBigUint64(at, BigInt(type + flags * 2 ** 16), true);
      data.setBigUint64(at + 8, Right.ALL & ~lacking & ~readdir, true);
      data.setBigUint64(at + 16, directory ? Right.ALL : 0n, true);
    },
    fd_fdstat_set_flags: (fd, flags) => void (fds.get(fd).flags = flags & 0xffff),
    fd_filestat_get: (fd, result) => writeStatus(memory, result, statusOf(fds.get(fd))),
    fd_filestat_set_size: (fd, size) => (fds.get(fd).writes ? fileOf(fd) : refuse("EINVAL")).resize(toPosition(size)),
    fd_filestat_set_times(fd, accessed, modified, flags) {
      const { directory } = fds.get(fd);
      const times = newTimes(statusOf(fds.get(fd)), accessed, modified, flags);
      if (directory) directory.volume.setTimes(directory.place, ...times);
      else fileOf(fd).setTimes(...times);
    },

    fd_prestat_get(fd, result) {
      memory.data.setBigUint64(memory.offset(result, 8), BigInt(mountOf(fd).length) << 32n, true);
    },
    fd_prestat_dir_name(fd, start, room) {
      memory.write(start, mountOf(fd).length > room ? refuse("ENAMETOOLONG") : mountOf(fd));
    },

    // The names are read once for each pass, which keeps that linear, and lets the guest remove them as it goes.
    fd_readdir(fd, start, room, cookie, result) {
      const directory = fds.directory(fd);
      const { volume, place } = directory;
      const own = statusOf(fds.get(fd));
      if (cookie === 0n) directory.listing = undefined;
      const listing = (directory.listing ??= [".", "..", ...volume.list(place)]);
      const output = memory.view(start, room);
      let done = 0;
      for (let index = toPosition(cookie); index < listing.length && done < room; index++) {
        const status = index < 2 ? own : volume.status([...place, listing[index]]);
        if (status === undefined) continue;
        const name = toBytes(listing[index]);
        const entry = new Uint8Array(ENTRY_BYTES + name.length);
        const fields = [BigInt(index + 1), status.inode, BigInt(name.length + status.type * 2 ** 32)];
        fields.forEach((field, at) => new DataView(entry.buffer).setBigUint64(8 * at, field, true));
        entry.set(name, ENTRY_BYTES);
        output.set(entry.subarray(0, room - done), done);
        done = Math.min(room, done + entry.length);
      }
      writeSize(memory, result, done);
    },
  };
}

/**
 * @param {Descriptors} fds
 * @param {string} mount where the guest sees it
 * @param {Volume} volume
 */
export const mount = (fds, mount, volume) => fds.add({ type: Type.DIRECTORY, directory: { volume, place: [], mount } });
