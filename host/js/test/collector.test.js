// Garbage in synchronous and nested calls, and the pointers that the host stores.
import assert from "node:assert/strict";
import { test } from "node:test";

import { everyWay, open } from "./support/guests.js";

const MEBIBYTE = 1 << 20;

function for_each(count) {
  let sum = 0;
  for (let item = 0; item < count; item++) sum += this.app.sync.visit(item);
  return sum;
}

everyWay("a nested call keeps what the frames below it hold", async ({ start }) => {
  const app = await start("garbage", { host: { for_each } });
  assert.equal(await app.exports.walk(200), 400);
});

test("nested calls collect their garbage", async (t) => {
  const app = await open(t, "garbage", { host: { for_each } });
  assert.equal(await app.exports.walk(200_000), 400_000);
  assert.ok(app.memory.size < 32 * MEBIBYTE, `${app.memory.size} bytes`);
});

test("finalizers run between synchronous calls", async (t) => {
  let [held, most] = [0, 0];
  const app = await open(t, "garbage", { host: { release: () => void held-- } });
  for (let call = 0; call < 50_000; call++) {
    app.sync.wrap();
    most = Math.max(most, ++held);
  }
  assert.ok(most < 10_000, `${most} at once`);
  assert.ok(app.memory.size < 64 * MEBIBYTE, `${app.memory.size} bytes`);
});

const bytesOf = (address) => new Uint8Array(Uint32Array.of(address).buffer);

const WRITERS = {
  write: (memory, place, address) => memory.write(place, bytesOf(address)),
  view: (memory, place, address) => memory.view(place, 4).set(bytesOf(address)),
  data: (memory, place, address) => memory.data.setUint32(place, address, true),
};

for (const [name, write] of Object.entries(WRITERS)) {
  test(`a pointer that the host stores through \`${name}\` keeps its object`, async (t) => {
    const app = await open(t, "garbage", { env: { COWRT: "verify=1" } });
    const place = await app.exports.old_holder();
    const box = app.callSync("new_box", [42], { returns: "handle" });
    write(app.memory, place, box.address);
    box.dispose();
    assert.equal(await app.exports.churn_and_read(), 42);
    assert.equal(app.sync.minor_collections() > 0, name !== "data");
  });
}
