// The files that a guest was given: a tree in the host's memory, which it sees as `/`.

import { Directory, File, PreopenDirectory } from "@bjorn3/browser_wasi_shim";
import { toBytes } from "../guest/memory.js";

/** @import { Data } from "../options.js" */

/** @param {string} path */
const partsOf = (path) => path.split("/").filter((part) => part !== "" && part !== ".");

/**
 * @param {Record<string, Data>} files
 * @returns {PreopenDirectory}
 */
export function createRoot(files) {
  const root = new PreopenDirectory("/", new Map());
  for (const [path, data] of Object.entries(files)) {
    const parts = partsOf(path);
    const name = parts.pop();
    /** @type {unknown} */
    let parent = root.dir;
    for (const part of parts) {
      if (!(parent instanceof Directory)) break;
      parent = parent.contents.get(part) ?? parent.create_entry_for_path(part, true).entry;
    }
    if (
      !(parent instanceof Directory) ||
      !name ||
      parent.contents.has(name) ||
      [...parts, name].includes("..")
    ) {
      throw new TypeError(
        `files: ${JSON.stringify(path)} cannot be a file's path, or clashes with another`,
      );
    }
    parent.contents.set(name, new File(toBytes(data).slice()));
  }
  return root;
}

/**
 * @param {PreopenDirectory | undefined} root
 * @param {string} path
 * @returns {Uint8Array | undefined} a copy
 */
export function readFile(root, path) {
  const file = root?.path_lookup(partsOf(path).join("/"), 0).inode_obj;
  return file instanceof File ? file.data.slice() : undefined;
}
