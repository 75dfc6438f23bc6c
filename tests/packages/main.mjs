// A user's script: main.mjs command.wasm reactor.wasm
import assert from "node:assert/strict";
import process from "node:process";
import { load, replay } from "cowrt";

const [command, reactor] = process.argv.slice(2);
assert.equal(await (await load(command)).run(), 0);
assert.equal(await (await load(command, { record: "run.rec" })).run(), 0);
assert.equal(await replay("run.rec", command), 0);
assert.equal(await (await load(reactor)).exports.total(4), 2_002_000);
