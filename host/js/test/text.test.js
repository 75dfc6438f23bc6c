// The UTF-8 that an AudioWorklet gets, against the engine's own.
import assert from "node:assert/strict";
import { test } from "node:test";

import { PlainDecoder, PlainEncoder } from "../src/platform/text.js";

/** Every sequence of up to `length` of the items. */
const sequences = (items, length) =>
  length === 0 ? [[]] : [[], ...sequences(items, length - 1).flatMap((rest) => items.map((item) => [item, ...rest]))];

test("text is encoded alike, with surrogates in pairs or alone", () => {
  const units = [0, 0x7f, 0x80, 0x7ff, 0x800, 0xd7ff, 0xd800, 0xdbff, 0xdc00, 0xdfff, 0xe000, 0xffff];
  for (const text of sequences(units, 3).map((each) => String.fromCharCode(...each))) {
    assert.deepEqual(new PlainEncoder().encode(text), new TextEncoder().encode(text));
  }
});

test("bytes are decoded alike, valid or not, and whole or in parts", () => {
  const edges = [0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5];
  const [native, plain] = [new TextDecoder(), new PlainDecoder("utf-8", {})];
  for (const bytes of sequences(edges, 4).map((each) => Uint8Array.from(each))) {
    const expected = native.decode(bytes);
    assert.equal(plain.decode(bytes), expected);
    assert.equal(plain.decode(bytes.subarray(0, 2), { stream: true }) + plain.decode(bytes.subarray(2)), expected);
  }
  assert.throws(() => new PlainDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xc2)), TypeError);
});
