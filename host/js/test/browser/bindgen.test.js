// A guest that is built with wasm-bindgen and finished by `cowrt bindgen`, on Node and in a page.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import { serve } from "../../../../examples/page/server.mjs";
import { launchChromium } from "../support/browser.js";
import { VirtualClock } from "../support/clock.js";
import { cowrt } from "../support/files.js";
import { COWRT, ROOT, TARGET, deferred } from "../support/guests.js";
import { runNode } from "../support/node.js";

const BLOCKING = ["--async", "relay,echoLater,double_later,wait_for", "--async", "Till.open,Till.next"];
const BUILT = join(TARGET, "bindgen");

/** Inside the package, where "cowrt" resolves. */
const scratch = mkdtempSync(join(ROOT, "host/js/dist/scratch-"));
after(() => rmSync(scratch, { recursive: true }));

/** Gives the directory of wasm-bindgen's output. */
function generate(target) {
  const directory = join(scratch, target);
  execFileSync(join(BUILT, "debug/tool"), [join(BUILT, "wasm32-unknown-unknown/debug/shop.wasm"), target, directory]);
  return directory;
}

before(() => {
  const options = { cwd: join(ROOT, "tests/guests/bindgen"), env: { ...process.env, CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER: COWRT } };
  for (const what of ["--package=tool", "--target=wasm32-unknown-unknown"]) execFileSync("cargo", ["build", "--quiet", "--target-dir", BUILT, what], options);
  cpSync(generate("web"), join(scratch, "unfinished"), { recursive: true });
  for (const directory of [join(scratch, "web"), generate("bundler")]) cowrt("bindgen", join(directory, "shop.js"), ...BLOCKING);
});

let instances = 0;

/** Gives a guest of its own. */
async function open(t, options) {
  const shop = await import(`${pathToFileURL(join(scratch, "web/shop.js"))}?${instances++}`);
  await Promise.all([shop.default(options), shop.default()]);
  t.after(() => shop.cowrtApp.close());
  return shop;
}

test("a function that does not block stays synchronous, and may collect and call JavaScript", async (t) => {
  const shop = await open(t);
  assert.deepEqual([shop.starts(), shop.greet("größe"), shop.lengths(["a", "bcd"])], [1, "GRÖSSE 7", [3, 5]]);
  const add = shop.adder(40);
  assert.deepEqual([add(1), add(1)], [41, 42]);
});

test("blocking calls overlap, and each gets its own strings, values and errors", async (t) => {
  const shop = await open(t, { env: { COWRT: "quantum=1" } });
  assert.equal(await shop.relay(2 ** 32 - 1), 2 ** 32 - 1);
  const values = [{}, "text", undefined, Promise.resolve(), () => {}];
  const echoes = await Promise.all(values.map((value, index) => shop.echoLater(`call ${index}`, value, 20 - 4 * index)));
  assert.deepEqual(echoes, values.map((value, index) => [`CALL ${index}`, value]));
  const numbers = Uint32Array.of(1, 2);
  assert.deepEqual([await shop.double_later(numbers), ...numbers], ["doubled", 2, 4]);
  await assert.rejects(shop.double_later(new Uint32Array()), /nothing to double/);
});

test("an object keeps its collected parts, and one method wakes another", async (t) => {
  const shop = await open(t);
  const till = await shop.Till.open("first");
  const sales = [till.next(), till.next()];
  shop.greet("");
  [3, 4].forEach((price) => till.sell(price));
  assert.deepEqual([till.label, ...(await Promise.all(sales))], ["first", 3, 4]);

  // Each call has begun before the object is freed, however long guests have run in this task.
  const tills = Array.from({ length: 2000 }, () => new shop.Till(""));
  const prices = tills.map((each, price) => [each.sell(price), each.next(), each.free()][1]);
  assert.deepEqual(await Promise.all(prices), [...tills.keys()]);
});

test("futures run beside goroutines, and a goroutine can wait for a promise", async (t) => {
  const [shop, ready, counted] = [await open(t), deferred(), []];
  const results = Promise.all([shop.add_when_ready(ready.promise, 2), shop.wait_for(ready.promise)]);
  shop.count_down(3, (number) => counted.push(number) === 3 && ready.resolve(40));
  assert.deepEqual([await results, counted], [[42, 40], [2, 1, 0]]);
  await assert.rejects(shop.wait_for(Promise.reject(new RangeError())), RangeError);
});

test("a function that blocks and is not --async ends the guest, and so does a time limit", async (t) => {
  const [shop, limited] = [await open(t), await open(t, { timeout: 1000, clock: new VirtualClock() })];
  assert.throws(() => shop.undeclared(), { name: "WouldBlockError", message: /^undeclared would block.*--async/ });
  await assert.rejects(new limited.Till("").next(), { name: "TimeoutError" });
  for (const each of [shop, limited]) assert.throws(() => each.starts(), { name: "PoisonedError" });
});

test("an exception is a result if Rust catches it, and otherwise ends the guest, as a panic does", async (t) => {
  const shop = await open(t);
  assert.throws(() => shop.attempt(() => JSON.parse("{")), SyntaxError);
  assert.equal(shop.attempt(() => shop.greet("nested")), "NESTED 7");
  const pending = new shop.Till("").next();
  assert.throws(() => shop.parse("{"), (error) => error.name === "ImportError" && error.cause instanceof SyntaxError);
  await assert.rejects(pending, { name: "ImportError" });
  assert.throws(() => shop.starts(), { name: "PoisonedError" });

  const other = await open(t);
  assert.throws(() => other.fail("on purpose"), (error) => {
    assert.match(`${error.name} ${error.message} ${error.guestStack[0]}`, /^FatalError panicked at .*: on purpose .*shop::fail /);
    return true;
  });
});

test("the output for a bundler runs on Node, which then ends, and both declare promises", () => {
  const program = 'import { greet, relay } from "./bundler/shop.js"; console.log(greet("a"), await relay(5));';
  assert.deepEqual(runNode(["--input-type=module", "-e", program], { cwd: scratch }), { status: 0, stdout: "A 7 5\n", stderr: "" });

  writeFileSync(join(scratch, "user.ts"), `
    import init, { Till, cowrtApp, greet } from "./web/shop.js";
    import { relay } from "./bundler/shop.js";
    await init({ timeout: 1 });
    const results: [string, Promise<number>, Promise<Till>] = [greet(""), relay(1), Till.open("")];
    cowrtApp.close();`);
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "user.ts"];
  assert.deepEqual(runNode([join(ROOT, "node_modules/typescript/bin/tsc"), ...flags], { cwd: scratch }), { status: 0, stdout: "", stderr: "" });
});

test("the output for the web runs in a page", async (t) => {
  const web = join(scratch, "web");
  const files = readdirSync(web, { recursive: true }).map((name) => [name, join(web, name)]);
  writeFileSync(join(scratch, "index.html"), '<script type="importmap">{ "imports": { "cowrt": "./cowrt.js" } }</script>');
  const [server, browser] = [await serve({ ...Object.fromEntries(files), "index.html": join(scratch, "index.html") }), await launchChromium()];
  t.after(() => (server.close(), browser.close()));
  const page = await browser.newPage();
  await page.goto(server.url);
  const use = async () => {
    const { default: init, echoLater } = await import("./shop.js");
    await init();
    return echoLater("page", 1, 1);
  };
  assert.deepEqual(await page.evaluate(use), ["PAGE", 1]);
});

test("what cannot work is refused, and nothing is written", () => {
  const script = join(scratch, "unfinished/shop.js");
  const contents = () => [script, script.replace(".js", "_bg.wasm")].map((path) => readFileSync(path));
  const unchanged = contents();
  for (const [args, message] of [
    [[script, "--async", "greet,attempt"], /attempt cannot be --async: it borrows a JavaScript value/],
    [[script, "--async", "lengths"], /it borrows/],
    [[script, "--async", "Till.constructor"], /a constructor cannot/],
    [[script, "--async", "Till.label"], /no function of this name/],
    [[script, "--async", "echo_later"], /no function of this name/],
    [[join(scratch, "web/shop.js")], /finished already/],
    [[join(generate("nodejs"), "shop.js")], /--target web or --target bundler/],
    [[scratch], /is no script/],
  ]) {
    const { status, stderr } = spawnSync(COWRT, ["bindgen", ...args], { encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
  assert.ok(contents().every((bytes, index) => bytes.equals(unchanged[index])));
});
