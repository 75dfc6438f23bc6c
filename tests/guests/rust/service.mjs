// Drives `examples/service.rs`, whose module its argument names, and prints "ok".
import assert from "node:assert/strict";
import process from "node:process";
import { setImmediate } from "node:timers/promises";

import { load } from "cowrt";

const start = () => load(process.argv[2]);
const timesOut = (app, name, timeout = 2) => assert.rejects(app.call(name, [], { timeout }), { name: "TimeoutError" });

let app = await start();
for (let round = 0; round < 100; round++) {
  await timesOut(app, "hoard_and_block");
  await timesOut(app, "hoard_and_poll");
}
assert.ok(app.memory.data.byteLength < 24 << 20, `${app.memory.data.byteLength} bytes`);

for (let round = 1; round <= 4; round++) {
  await timesOut(app, "borrow_and_sleep", 200);
  await timesOut(app, "borrow_and_poll", 200);
  assert.equal(round % 2 ? await app.exports.logged() : app.callSync("logged", []), 3 * round);
}

// Calls wait for the cell that a cancelled call is blocked with, for as long as their own limits allow.
await timesOut(app, "borrow_until_answered", 200);
await timesOut(app, "logged", 200);
const logged = app.exports.logged();
await app.exports.answer(100);
assert.equal(await logged, 112);

// Its sleeps are not cut short for ever, or it would keep out the call that it waits for.
await timesOut(app, "borrow_and_sleep_until_a_tick", 200);
await app.exports.tick();
assert.equal(await app.exports.logged(), 1112);

await timesOut(app, "pack_and_block", 200);
assert.equal(await app.exports.unpack(), 707);

await timesOut(app, "point_inside_and_block", 200);
await app.exports.disturb();
assert.equal(await app.exports.sum_inside(), 41 * 150);

// Only the host points at these buffers of a cancelled call.
await timesOut(app, "shelve_and_block", 200);
const addresses = [];
while (addresses.length < 40) {
  addresses.push(await app.exports.unshelve(), Number((await app.exports.unshelve_with_length()) >> 32n));
}
await app.exports.disturb();
for (const address of addresses) assert.ok(new Uint8Array(app.memory.data.buffer, address, 100).every((it) => it === 1));

await timesOut(app, "sleep_with_the_permit", 200);
await timesOut(app, "sleep_with_the_permit", 200);

// The event loop turns while the guest does not poll, but nothing else of the guest's runs.
let [turns, isCrunching] = [0, true];
const crunched = app.exports.crunch_beside_a_ticker(500_000_000).finally(() => (isCrunching = false));
for (; turns < 3; turns++) await setImmediate();
const ticked = app.exports.tick();
for (; isCrunching; turns++) await setImmediate();
assert.deepEqual([await crunched, await ticked], [0, 1]);
assert.ok(turns > 4, `${turns} turns`);

await timesOut(app, "crunch_for_ever", 200);
await assert.rejects(app.exports.tick(), /timed out/);

for (const name of ["borrow_twice", "borrow_twice_in_a_goroutine"]) {
  app = await start();
  await timesOut(app, "borrow_until_answered", 200);
  await assert.rejects(app.call(name, []), /already borrowed/);
}

app = await start();
await app.exports.start_worker();
for (let round = 0; round < 40; round++) {
  for (const name of ["join_and_block", "receive_and_block", "select_and_block"]) await timesOut(app, name, 5);
}
assert.ok(app.memory.data.byteLength < 32 << 20, `${app.memory.data.byteLength} bytes`);

assert.equal(await app.exports.order(4), 4);
const panic = await app.exports.order(9).catch((error) => error);
assert.equal(panic.name, "FatalError");
assert.match(panic.message, /^panicked at .*service\.rs:\d+:\d+: only 5 are left, not 9$/);
assert.match(panic.guestStack.join("\n"), /^\S*service::check_stock\b.*\n.*service::take_order\b[^]*\border\b/);

console.log("ok");
