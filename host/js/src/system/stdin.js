// Standard input. A stream is read one chunk at a time, and only once the guest asks.

import { Fd, wasi } from "@bjorn3/browser_wasi_shim";
import { importError } from "../guest/failure.js";
import { toBytes } from "../guest/memory.js";
import { isData } from "../options.js";

/** @import { Guest } from "../guest/guest.js" */
/** @import { Data } from "../options.js" */

const NOTHING = new Uint8Array(0);

export class Stdin extends Fd {
  #guest;
  #onReady;
  /** @type {Uint8Array} */
  #unread = NOTHING;
  /** @type {(() => Promise<{ done?: boolean, value?: Data }>) | undefined} none once it has ended */
  #next;
  #isReading = false;

  /**
   * @param {Guest} guest
   * @param {Data | AsyncIterable<Data> | ReadableStream<Data>} source
   * @param {() => void} onReady
   */
  constructor(guest, source, onReady) {
    super();
    this.#guest = guest;
    this.#onReady = onReady;
    if (isData(source)) {
      this.#unread = toBytes(source).slice();
      return;
    }
    // Not every browser can iterate over a stream.
    const reader = "getReader" in source ? source.getReader() : undefined;
    const iterator = reader ? undefined : source[Symbol.asyncIterator]();
    this.#next = async () => (await (reader?.read() ?? iterator?.next())) ?? { done: true };
    guest.onEnd(async () => {
      try {
        // A Node stream does not return until its pending read has, and would keep Node alive.
        if (this.#isReading && "destroy" in source && typeof source.destroy === "function") source.destroy();
        await (reader ? reader.releaseLock() : iterator?.return?.());
      } catch {
        // Nobody is left to tell.
      }
    });
  }

  /** Whether a read would not block. If it would, this asks the stream for more. */
  isReady() {
    if (this.#unread.length > 0 || this.#next === undefined) return true;
    if (!this.#isReading) {
      this.#read().then(
        (chunk) => {
          this.#unread = chunk;
          this.#isReading = false;
          this.#onReady();
        },
        (reason) => this.#guest.end(importError("stdin", reason)),
      );
    }
    return false;
  }

  async #read() {
    this.#isReading = true;
    // The stream's own code is not to run inside the guest's system call.
    await undefined;
    const { done, value = NOTHING } = (await this.#next?.()) ?? {};
    if (done) this.#next = undefined;
    return toBytes(done ? NOTHING : value).slice();
  }

  /** Reads the stream to its end, for a guest that cannot wait for it. */
  async readAll() {
    const chunks = [];
    while (this.#next && this.#guest.failure === undefined) chunks.push(await this.#read());
    this.#isReading = false;
    if (chunks.length > 0) this.#unread = new Uint8Array(await new Blob(chunks).arrayBuffer());
  }

  fd_fdstat_get() {
    const fdstat = new wasi.Fdstat(wasi.FILETYPE_UNKNOWN, 0);
    fdstat.fs_rights_base = BigInt(wasi.RIGHTS_FD_READ | wasi.RIGHTS_POLL_FD_READWRITE);
    return { ret: 0, fdstat };
  }

  fd_filestat_get() {
    return { ret: 0, filestat: new wasi.Filestat(0n, wasi.FILETYPE_UNKNOWN, 0n) };
  }

  fd_seek() {
    return { ret: wasi.ERRNO_SPIPE, offset: 0n };
  }

  /** @param {number} size */
  fd_read(size) {
    // The runtime takes this for a spurious wake, and parks the reader.
    if (size > 0 && !this.isReady()) return { ret: wasi.ERRNO_AGAIN, data: NOTHING };
    const data = this.#unread.subarray(0, size);
    this.#unread = this.#unread.subarray(data.length);
    return { ret: 0, data };
  }
}
