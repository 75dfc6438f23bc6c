// Runs the programs of tests/guests/embedding/cancelled.c, whose module is the argument, and cancels each after
// every number of slices. With a quantum of 1, a slice is a poll or two.
import assert from "node:assert/strict";
import { ENDED, Host, IDLE, RETURNED } from "./protocol.mjs";

const SEEDS = 40;

const host = new Host(process.argv[2]);
host.slice = 1n;
const isOver = (call) => call.state === RETURNED || call.state === ENDED;
let cancelled = 0;

for (let seed = 1; seed <= SEEDS; seed++) {
  for (let point = 0, isLate = false; !isLate; point++) {
    host.settle(host.call("prepare"));
    const call = host.call("work", [seed]);
    let slice = 0;
    for (; !isOver(call); slice++) {
      if (slice >= point) host.cancel(call);
      host.run();
    }
    isLate = slice <= point;
    cancelled += call.state === ENDED;
    host.settle(host.call("finish"));
    assert.equal(host.settle(), IDLE);
    const check = host.call("leftovers");
    assert.deepEqual([host.settle(check), check.value], [RETURNED, 0], `seed ${seed}, point ${point}`);
  }
}
assert.ok(cancelled > 10 * SEEDS, `only ${cancelled} calls were cancelled`);

const waiting = host.call("wait_for_alarm");
for (let slice = 0; slice < 10; slice++) host.run();
host.cancel(waiting);
assert.equal(host.settle(waiting), ENDED);
const timers = host.call("timers");
assert.deepEqual([host.settle(timers), timers.value], [RETURNED, 0]);
console.log("ok");
