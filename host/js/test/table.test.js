// A guest that exports its table of function pointers.
import assert from "node:assert/strict";
import { test } from "node:test";

import { open } from "./support/guests.js";

for (const level of ["-O0", "-O2"]) {
  const flags = [level, "-Wl,--export-table", "-Wl,--growable-table"];

  test(`the host calls through the table, and adds to it, at ${level}`, async (t) => {
    const app = await open(t, "pointers", { flags, env: { COWRT: "gcstress=1,quantum=1" } });
    const table = app.exports.__indirect_function_table;
    const [twice, counts] = [0, 1].map((which) => table.get(app.sync.pointer(which)));
    assert.deepEqual([twice(4), counts(4)], [8, 5]);
    assert.equal(app.sync.apply(app.sync.pointer(1), 10), 21);

    const added = table.grow(1);
    table.set(added, counts);
    assert.equal(app.sync.apply(added, 20), 41);
    assert.equal(await app.exports.apply(added, 30), 61);
  });
}
