// A tree of files in the host's memory.

import { toBytes } from "../../guest/memory.js";
import { createDecoder } from "../../platform/text.js";
import { Refusal, refuse } from "../errno.js";
import { Contents } from "./contents.js";
import { Type, resolve, toTimestamp } from "./volume.js";

/** @import { Data } from "../../options.js" */
/** @import { OpenFile, Opening, Place, Volume } from "./volume.js" */

let inodes = 0n;

/** A file, a link or a directory. It is its own `OpenFile`. */
export class Node {
  #inode = ++inodes;
  links = 0;
  /** @type {Map<string, Node> | undefined} */
  entries;
  contents = new Contents();
  /** In milliseconds, unless they were set. @type {number | bigint} */
  #modified = Date.now();
  #accessed = this.#modified;

  /**
   * @param {number} type
   * @param {Uint8Array} bytes which it copies
   */
  constructor(type, bytes = new Uint8Array(0)) {
    this.type = type;
    this.entries = type === Type.DIRECTORY ? new Map() : undefined;
    this.contents.write(bytes, 0);
  }

  status() {
    const [accessed, modified] = [this.#accessed, this.#modified].map((time) =>
      typeof time === "bigint" ? time : toTimestamp(time),
    );
    const [links, size] = [BigInt(this.links), BigInt(this.contents.size)];
    return { type: this.type, inode: this.#inode, links, size, accessed, modified, changed: modified };
  }

  /** @type {OpenFile["read"]} */
  read(into, position) {
    return this.contents.read(into, position);
  }

  /** @type {OpenFile["write"]} */
  write(bytes, position = this.contents.size) {
    if (bytes.length === 0) return 0;
    this.contents.write(bytes, position);
    this.#modified = Date.now();
    return bytes.length;
  }

  /** @param {number} size */
  resize(size) {
    this.contents.resize(size);
    this.#modified = Date.now();
  }

  /** @type {OpenFile["setTimes"]} */
  setTimes(accessed, modified) {
    [this.#accessed, this.#modified] = [accessed, modified];
  }
}

/** A `Volume`. */
export class MemoryVolume {
  #root = new Node(Type.DIRECTORY);

  /** @param {Record<string, Data>} files which it copies, by path */
  constructor(files) {
    for (const [path, data] of Object.entries(files)) {
      const place = path.split("/").filter((name) => name !== "" && name !== ".");
      try {
        if (place.includes("..")) refuse("EPERM");
        for (let length = 1; length < place.length; length++) {
          if (!this.#find(place.slice(0, length))) this.mkdir(place.slice(0, length));
        }
        this.#add(place, new Node(Type.FILE, toBytes(data)));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        throw new TypeError(`files: ${JSON.stringify(path)} cannot be a file's path, or clashes with another`);
      }
    }
  }

  /**
   * @param {string} path
   * @returns {Uint8Array | undefined} a copy
   */
  readFile(path) {
    try {
      const node = this.#find(resolve(this, [], `./${path}`, true).place);
      return node?.type === Type.FILE ? node.contents.copy() : undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {Place} place */
  #find(place) {
    /** @type {Node | undefined} */
    let node = this.#root;
    for (const name of place) node = node?.entries?.get(name);
    return node;
  }

  /** @param {Place} place */
  #get(place) {
    return this.#find(place) ?? refuse("ENOENT");
  }

  /**
   * Puts a node in a place, or with none, empties the place.
   * @param {Place} place
   * @param {Node} [node]
   */
  #set(place, node) {
    const name = place.at(-1) ?? refuse("EBUSY");
    const entries = this.#get(place.slice(0, -1)).entries ?? refuse("ENOTDIR");
    const old = entries.get(name);
    if (old) old.links--;
    if (node) entries.set(name, node);
    else entries.delete(name);
    if (node) node.links++;
  }

  /**
   * @param {Place} place
   * @param {Node} node
   */
  #add(place, node) {
    if (this.#find(place)) refuse("EEXIST");
    this.#set(place, node);
    return node;
  }

  /** @type {Volume["status"]} */
  status(place) {
    return this.#find(place)?.status();
  }

  /**
   * @param {Place} place
   * @param {Opening} how
   */
  open(place, { creates, truncates }) {
    const node = this.#find(place) ?? (creates ? this.#add(place, new Node(Type.FILE)) : refuse("ENOENT"));
    if (truncates) node.resize(0);
    return node;
  }

  /** @type {Volume["list"]} */
  list(place) {
    return [...(this.#get(place).entries ?? refuse("ENOTDIR")).keys()];
  }

  /** @type {Volume["mkdir"]} */
  mkdir(place) {
    this.#add(place, new Node(Type.DIRECTORY));
  }

  /** @type {Volume["rmdir"]} */
  rmdir(place) {
    if ((this.#get(place).entries ?? refuse("ENOTDIR")).size > 0) refuse("ENOTEMPTY");
    this.#set(place);
  }

  /** @type {Volume["unlink"]} */
  unlink(place) {
    if (this.#get(place).entries) refuse("EISDIR");
    this.#set(place);
  }

  /** @type {Volume["rename"]} */
  rename(from, to) {
    const [node, old] = [this.#get(from), this.#find(to)];
    /** @type {(outer: Place, inner: Place) => boolean} */
    const holds = (outer, inner) => outer.every((name, index) => name === inner[index]);
    if (node === old) return;
    if (holds(from, to)) refuse("EINVAL");
    if (holds(to, from)) refuse("ENOTEMPTY");
    if (old) this[node.entries ? "rmdir" : "unlink"](to);
    this.#set(to, node);
    this.#set(from);
  }

  /** @type {Volume["link"]} */
  link(from, to) {
    const node = this.#get(from);
    if (node.entries && !this.#find(to)) refuse("EPERM");
    this.#add(to, node);
  }

  /** @type {Volume["symlink"]} */
  symlink(target, place) {
    this.#add(place, new Node(Type.LINK, toBytes(target)));
  }

  /** @type {Volume["readlink"]} */
  readlink(place) {
    const node = this.#get(place);
    return node.type === Type.LINK ? createDecoder().decode(node.contents.copy()) : refuse("EINVAL");
  }

  /** @type {Volume["setTimes"]} */
  setTimes(place, accessed, modified) {
    this.#get(place).setTimes(accessed, modified);
  }
}
