// Bytes, and ranges of them that may lie outside.

/** @typedef {number | bigint} Integer */

export const NOTHING = new Uint8Array(0);

/**
 * A view. It is empty outside memory, where the call that names it fails.
 * @param {Uint8Array} memory
 * @param {Integer} start
 * @param {Integer} length
 */
export function view(memory, start, length) {
  const end = Number(start) + Number(length);
  return end <= memory.length ? memory.subarray(Number(start), end) : NOTHING;
}

/**
 * A little-endian number of at most 8 bytes, or 0 outside memory.
 * @param {Uint8Array} memory
 * @param {Integer} start
 * @param {number} length
 */
export function load(memory, start, length) {
  const first = Number(start);
  if (first + length > memory.length) return 0n;
  // Each step on a BigInt would make another.
  let [low, high] = [0, 0];
  for (let at = first + length - 1; at >= first; at--) {
    high = (high << 8) | (low >>> 24);
    low = (low << 8) | memory[at];
  }
  return (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
}

/**
 * Writes bytes, unless they would leave memory. Says whether it did.
 * @param {Uint8Array} memory
 * @param {Integer} start
 * @param {Uint8Array} bytes
 */
export function store(memory, start, bytes) {
  const fits = Number(start) + bytes.length <= memory.length;
  if (fits) memory.set(bytes, Number(start));
  return fits;
}

/**
 * @param {Integer} number
 * @param {number} length
 */
export function littleEndian(number, length) {
  return new Uint8Array(length).map((_, index) =>
    Number((BigInt(number) >> BigInt(8 * index)) & 255n),
  );
}

/** @param {readonly Uint8Array[]} pieces */
export function concat(pieces) {
  const all = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  pieces.reduce((offset, piece) => (all.set(piece, offset), offset + piece.length), 0);
  return all;
}

/**
 * @template T
 * @param {ArrayLike<T>} left
 * @param {ArrayLike<T>} right
 */
export function areEqual(left, right) {
  if (left.length !== right.length) return false;
  for (let index = 0; index < left.length; index++) if (left[index] !== right[index]) return false;
  return true;
}

const REMAINDERS = new Int32Array(256).map((_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = (byte >>> 1) ^ (byte & 1 ? 0xedb88320 : 0);
  return byte;
});

/**
 * CRC-32, as in zlib.
 * @param {Uint8Array} bytes
 * @param {number} [before] that of what they follow
 */
export function checksum(bytes, before = 0) {
  let sum = ~before;
  for (let index = 0; index < bytes.length; index++)
    sum = REMAINDERS[(sum ^ bytes[index]) & 255] ^ (sum >>> 8);
  return ~sum >>> 0;
}

/** @param {Integer} sum */
export const hexadecimal = (sum) => sum.toString(16).padStart(8, "0");
