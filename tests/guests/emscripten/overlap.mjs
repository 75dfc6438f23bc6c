// Calls library.c in ways that Asyncify forbids.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const { default: create } = await import(process.argv[2]);
const guest = await create();
const later = (name, result, types = [], ...values) => guest.ccall(name, result, types, values, { async: true });

const sums = Array.from({ length: 300 }, (_, n) =>
  later("sum_later", "number", ["array", "number", "number"], Array(1000).fill(n % 256), 1000, (n * 7) % 20));
assert.deepEqual(await Promise.all(sums), sums.map((_, n) => 1000 * (n % 256)));
assert.equal(await guest._audit_later(), 0, "a direct call that waits gives a promise");

const interrupted = later("spin", "number");
await sleep(5);
guest._raise(2);
assert.equal(await interrupted, 2);

const transfer = later("transfer", null, ["number"], 200);
const waitingAudit = later("audit_later", "number");
await sleep(20);
assert.equal(guest._audit(), 0, "a call begins only when the stretch before it has ended");
assert.equal(await waitingAudit, 0);
await transfer;

const pages = () => guest.wasmMemory.buffer.byteLength;
const before = pages();
for (let round = 0; round < 100_000; round++) assert.throws(() => guest._throws(0), RangeError);
assert.equal(pages(), before, "a call that has thrown leaves nothing behind");
console.log("ok");
