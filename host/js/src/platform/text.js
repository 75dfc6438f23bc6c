// UTF-8. An AudioWorklet has neither TextEncoder nor TextDecoder, so these stand in for as much of them as the package uses.

const REPLACEMENT = 0xfffd;

/** The bytes that may follow a first byte, where not all from 0x80 to 0xbf may. */
const SECOND_BYTES = new Map([[0xe0, [0xa0, 0xbf]], [0xed, [0x80, 0x9f]], [0xf0, [0x90, 0xbf]], [0xf4, [0x80, 0x8f]]]);
const LATER_BYTES = [0x80, 0xbf];

export class PlainEncoder {
  /** @param {string} text */
  encode(text) {
    const bytes = new Uint8Array(3 * text.length);
    let length = 0;
    for (const character of text) {
      let code = character.codePointAt(0) ?? 0;
      if (code >= 0xd800 && code <= 0xdfff) code = REPLACEMENT;
      let more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
      bytes[length++] = more === 0 ? code : (0xff80 >> more) | (code >> (6 * more));
      while (more-- > 0) bytes[length++] = 0x80 | ((code >> (6 * more)) & 0x3f);
    }
    return bytes.slice(0, length);
  }
}

/** It always keeps a byte order mark. */
export class PlainDecoder {
  #isFatal;
  /** The character under way: its bits so far, how many bytes it lacks, and what the next may be. */
  #code = 0;
  #lacking = 0;
  #allowed = LATER_BYTES;

  /**
   * @param {string} _encoding
   * @param {TextDecoderOptions} options
   */
  constructor(_encoding, { fatal = false }) {
    this.#isFatal = fatal;
  }

  /** @param {Uint8Array} bytes */
  decode(bytes, { stream = false } = {}) {
    let text = "";
    for (const byte of bytes) {
      if (this.#lacking > 0 && (byte < this.#allowed[0] || byte > this.#allowed[1])) text += this.#fail();
      text += this.#lacking > 0 ? this.#extend(byte) : this.#begin(byte);
    }
    return this.#lacking > 0 && !stream ? text + this.#fail() : text;
  }

  /** @param {number} byte */
  #begin(byte) {
    if (byte < 0x80) return String.fromCharCode(byte);
    if (byte < 0xc2 || byte > 0xf4) return this.#fail();
    this.#lacking = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    this.#code = byte & (0x3f >> this.#lacking);
    this.#allowed = SECOND_BYTES.get(byte) ?? LATER_BYTES;
    return "";
  }

  /** @param {number} byte */
  #extend(byte) {
    this.#code = (this.#code << 6) | (byte & 0x3f);
    this.#allowed = LATER_BYTES;
    return --this.#lacking === 0 ? String.fromCodePoint(this.#code) : "";
  }

  #fail() {
    this.#lacking = 0;
    if (this.#isFatal) throw new TypeError("the bytes are not UTF-8");
    return String.fromCharCode(REPLACEMENT);
  }
}

export const encoder = new (globalThis.TextEncoder ?? PlainEncoder)();

/**
 * @param {boolean} [fatal] whether bytes that are not UTF-8 throw
 * @returns {Pick<PlainDecoder, "decode">}
 */
export const createDecoder = (fatal = false) => new (globalThis.TextDecoder ?? PlainDecoder)("utf-8", { fatal, ignoreBOM: true });
