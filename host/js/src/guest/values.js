// Which of JavaScript's values may stand for each of wasm's types. The engine would take anything for a number, as 0.
// `cowrt types` declares the same rules.

import { isData } from "../options.js";
import { Type } from "../signatures.js";
import { Handle } from "./handle.js";

/** Stands for a type that the module does not tell, which only the engine then checks. */
export const UNKNOWN = 0;

const { I32, I64, F32, F64 } = Type;

/** @param {unknown} value */
const needsAddress = (value) => isData(value) || value instanceof Handle;

/**
 * Whether the engine can have the value as it is.
 * @param {number} type
 * @param {unknown} value
 */
export function fits(type, value) {
  if (typeof value === "number") return type !== I64;
  if (type === I32) return typeof value === "boolean";
  if (type === I64) return typeof value === "bigint";
  return type === UNKNOWN ? !needsAddress(value) : type !== F32 && type !== F64;
}

/**
 * @param {number} type
 * @param {number} wordType the guest's
 */
export const holdsAddress = (type, wordType) => type === wordType || type === UNKNOWN;

/** @param {unknown} value */
export function describe(value) {
  if (value === undefined || value === null) return String(value);
  if (Array.isArray(value)) return `an array of ${value.length}`;
  if (typeof value !== "object") return typeof value === "bigint" ? "a BigInt" : `a ${typeof value}`;
  if (value instanceof Handle) return "a handle";
  return isData(value) ? "bytes" : "then" in value ? "a promise" : "an object";
}

/**
 * Throws unless a value that does not fit is one whose address does.
 * @param {number} type
 * @param {number} wordType the guest's
 * @param {unknown} value
 * @param {() => string} place says where the value was given
 */
export function checkAddress(type, wordType, value, place) {
  const isAddress = holdsAddress(type, wordType);
  if (isAddress && needsAddress(value)) return;
  const expected = `${type === I64 ? "a BigInt" : "a number"}${isAddress ? ", a string, bytes or a handle" : ""}`;
  throw new TypeError(`${place()} must be ${expected}, and is ${describe(value)}`);
}
