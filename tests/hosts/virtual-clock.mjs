// Runs a WASI command on a clock that only the guest moves: a reading takes a microsecond, and a
// wait takes what it asked for. Descriptors are always ready. Reports on standard error how often
// the guest waited.
import { readFileSync, writeSync } from "node:fs";
import process from "node:process";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// As in scripts/run-node.mjs: older Nodes can crash when node:wasi is reached by a fast API call.
setFlagsFromString("--no-turbo-fast-api-calls");

const SUBSCRIPTION_BYTES = 48;
const EVENT_BYTES = 32;
const EVENT_TYPE_OFFSET = 10;
const CLOCK_EVENT = 0;
const ABSOLUTE_TIME = 1;

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, env: process.env, returnOnExit: true });
let now = 1_000_000_000n;
let waits = 0;

const memory = () => Buffer.from(instance.exports.memory.buffer);

function readClock(_clock, _precision, out) {
  now += 1000n;
  memory().writeBigUInt64LE(now, out);
  return 0;
}

function subscription(address) {
  const bytes = memory().subarray(address);
  const [userdata, type] = [bytes.readBigUInt64LE(0), bytes[8]];
  if (type !== CLOCK_EVENT) return { userdata, type, deadline: now };
  const base = bytes.readUInt16LE(40) & ABSOLUTE_TIME ? 0n : now;
  return { userdata, type, deadline: base + bytes.readBigUInt64LE(24) };
}

function wait(subscriptions, events, count, eventCount) {
  const first = Array.from({ length: count }, (_, i) => subscriptions + i * SUBSCRIPTION_BYTES)
    .map(subscription)
    .reduce((a, b) => (b.deadline < a.deadline ? b : a));
  if (first.type === CLOCK_EVENT) waits++;
  if (first.deadline > now) now = first.deadline;
  memory().fill(0, events, events + EVENT_BYTES);
  memory().writeBigUInt64LE(first.userdata, events);
  memory()[events + EVENT_TYPE_OFFSET] = first.type;
  memory().writeUInt32LE(1, eventCount);
  return 0;
}

const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), {
  wasi_snapshot_preview1: { ...wasi.wasiImport, clock_time_get: readClock, poll_oneoff: wait },
});
process.exitCode = wasi.start(instance);
writeSync(process.stderr.fd, `host_waits ${waits}\n`);
