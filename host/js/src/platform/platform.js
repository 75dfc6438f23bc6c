// What differs between Node, the web, workerd and worklets. Bundlers leave node.js out, as package.json tells them.

import { web } from "./web.js";
import { isWorkerd, workerd } from "./workerd.js";
import { isWorklet, worklet } from "./worklet.js";

/** @import { Clock, Sink } from "../options.js" */

/**
 * @typedef {object} OpenFile
 * @property {(offset: number, length: number) => Uint8Array} readAt gives fewer only at the end
 * @property {() => void} [close]
 */

/**
 * @typedef {object} Platform
 * @property {(callback: () => void) => () => void} deferrer gives a function that has `callback`
 *   called in a new task, with no timer
 * @property {(place: string | URL, signal?: AbortSignal) => Promise<Response | Uint8Array>} read
 * @property {(place: string | URL) => OpenFile | undefined} open nothing if it is no file
 * @property {(place: string | URL) => { write(chunk: Uint8Array): unknown, close?(): void }} create
 * @property {(fd: 1 | 2) => Sink & { flush?: () => void }} output
 * @property {(fd: 1 | 2) => boolean} isTerminal
 * @property {(place: string | URL) => import("../system/files/volume.js").Volume} openDirectory
 * @property {boolean} [hasRequests] whether tasks belong to requests, and end with them
 * @property {Clock} [clock] replaces the host's usual one
 * @property {number} [sliceMilliseconds] replaces the usual length of a time slice
 * @property {(milliseconds: number) => void} block waits for up to that long
 */

/** @returns {Promise<Platform>} */
export async function findPlatform() {
  if (isWorkerd()) return workerd;
  if (isWorklet()) return worklet;
  if (!globalThis.process?.versions?.node) return web;
  // A bundle for the web may still be run by Node, whose loop it must share in Node's way: a
  // MessageChannel would keep Node alive, and delivers a thousand messages before any timer.
  const { node = web } = await import("./node.js");
  return { ...node, deferrer: (callback) => () => void setImmediate(callback) };
}

/** @type {Clock} */
export const hostClock = {
  now: () => performance.now(),
  setTimeout: (callback, milliseconds) => setTimeout(callback, milliseconds),
  clearTimeout: (timer) => clearTimeout(timer),
};
