// Drives the reactor that its argument names, and prints "ok".
import assert from "node:assert/strict";
import process from "node:process";
import { setImmediate } from "node:timers/promises";

import { load } from "cowrt";

const app = await load(process.argv[2], {
  env: { COWRT: process.env.COWRT ?? "" },
  imports: { host: { fetch: (key) => setImmediate(2 * key) } },
});

const counter = await app.call("counter_new", [], { returns: "handle" });
assert.equal(await app.exports.counter_add(counter, 1), 102);
const totals = await Promise.all([2, 3].map((key) => app.exports.counter_add(counter, key)));
assert.equal(Math.max(...totals), 312);
counter.dispose();

const sum = app.exports.sum_events(2);
assert.ok(app.post(2, 10n) && app.post(3, 100n));
assert.equal(await sum, 320n);

const controller = new globalThis.AbortController();
const hanging = app.call("hang", [], { signal: controller.signal });
while ((await app.exports.total()) === 0) await setImmediate();
controller.abort();
await assert.rejects(hanging, { name: "AbortError" });
assert.equal(await app.exports.total(), 1);

app.close();
console.log("ok");
