// Runs an echo server against mock sockets, and prints "ok" if each client got its text back.
// The clients move a step when the guest writes to standard error. A call that would block is an error.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import process from "node:process";
import { WASI } from "node:wasi";

const [STDERR, LISTENER] = [2, 3];
const [CLOCK_EVENT, READ_EVENT] = [0, 1];
const [SUBSCRIPTION_BYTES, EVENT_BYTES, STREAM_SOCKET, WAIT_ALL] = [48, 32, 6, 2];
const ROOM_BYTES = 4096;

// Each text arrives in pieces of its own size, the first of which are shorter than a header.
const clients = [3, 700, 9000].map((piece, index) => {
  const text = Buffer.from(`client ${index} says hello. `.repeat(piece));
  return { text, piece, arrived: 0, received: 0, echo: [], room: 0 };
});
let [steps, accepted] = [0, 0];

const memory = () => Buffer.from(instance.exports.memory.buffer);
const clientAt = (fd) => clients[fd - LISTENER - 1];

function step() {
  steps++;
  for (const client of clients.slice(0, accepted)) {
    client.arrived = Math.min(client.text.length, client.arrived + client.piece);
    client.room = ROOM_BYTES;
  }
}

function isReady(fd, type) {
  if (fd < LISTENER) return true;
  if (fd === LISTENER) return steps > 4 * (accepted + 1);
  const { text, arrived, received, room } = clientAt(fd);
  return type === READ_EVENT ? received < arrived || arrived === text.length : room === ROOM_BYTES;
}

function buffers(vectors, count) {
  return Array.from({ length: count }, (_, index) => {
    const start = memory().readUInt32LE(vectors + 8 * index);
    return memory().subarray(start, start + memory().readUInt32LE(vectors + 8 * index + 4));
  });
}

function give(address, value) {
  memory().writeUInt32LE(value, address);
  return 0;
}

const wasi = new WASI({ version: "preview1", env: process.env, returnOnExit: true });
const sockets = {
  fd_fdstat_get(fd, out) {
    if (fd < LISTENER) return wasi.wasiImport.fd_fdstat_get(fd, out);
    memory().fill(0, out, out + 24)[out] = STREAM_SOCKET;
    return 0;
  },
  fd_write(fd, vectors, count, written) {
    if (fd !== STDERR || buffers(vectors, count).join("") !== ".") {
      return wasi.wasiImport.fd_write(fd, vectors, count, written);
    }
    step();
    return give(written, 1);
  },
  poll_oneoff(subscriptions, events, count, eventCount) {
    const all = Array.from({ length: count }, (_, i) => memory().subarray(subscriptions + i * SUBSCRIPTION_BYTES));
    const ready = all.filter((it) => it[8] === CLOCK_EVENT || isReady(it.readUInt32LE(16), it[8]));
    assert.ok(ready.length > 0, "poll_oneoff would block for ever");
    for (const [index, subscription] of ready.entries()) {
      const event = memory().subarray(events + index * EVENT_BYTES).fill(0, 0, EVENT_BYTES);
      subscription.copy(event, 0, 0, 8);
      event[10] = subscription[8];
    }
    return give(eventCount, ready.length);
  },
  sock_accept(fd, _flags, out) {
    assert.ok(isReady(fd, READ_EVENT), "accept would block");
    return give(out, LISTENER + ++accepted);
  },
  sock_recv(fd, vectors, count, flags, read, outFlags) {
    assert.ok(isReady(fd, READ_EVENT) && !(flags & WAIT_ALL), "recv would block");
    const client = clientAt(fd);
    const copied = client.text.copy(buffers(vectors, count)[0], 0, client.received, client.arrived);
    client.received += copied;
    memory().writeUInt16LE(0, outFlags);
    return give(read, copied);
  },
  sock_send(fd, vectors, count, _flags, written) {
    const client = clientAt(fd);
    client.echo.push(Buffer.concat(buffers(vectors, count)));
    client.room -= client.echo.at(-1).length;
    assert.ok(client.room >= 0, "send would block");
    return give(written, client.echo.at(-1).length);
  },
};

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), {
  wasi_snapshot_preview1: { ...wasi.wasiImport, ...sockets },
});
assert.equal(wasi.start(instance), 0);
for (const { text, echo } of clients) assert.ok(text.equals(Buffer.concat(echo)));
console.log("ok");
