// The example of Lua's REPL, in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { serve } from "../../../../examples/page/server.mjs";
import { launchChromium } from "../support/browser.js";
import { ROOT } from "../support/guests.js";

test("Lua's REPL answers, stays live in an endless loop, and is interrupted", async (t) => {
  execFileSync(join(ROOT, "examples/lua-repl/build"));
  const directory = join(ROOT, "target/lua-repl");
  const server = await serve(Object.fromEntries(readdirSync(directory).map((name) => [name, join(directory, name)])));
  t.after(server.close);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(server.url);

  const shows = (text) => page.locator("#screen", { hasText: text }).waitFor();
  const is = (status) => page.locator("#status", { hasText: status }).waitFor();
  const enter = async (text) => {
    await is("ready");
    await page.fill("#line", text);
    await page.press("#line", "Enter");
  };
  await shows("Lua 5.4");
  await enter('n = 0; return ("<b>é"):rep(2), select(2, pcall(error, 6 * 7))');
  await shows(/<b>é<b>é\s+42/);
  for (const stop of [() => page.click("#interrupt"), () => page.press("#line", "Control+c")]) {
    await enter("while true do n = n + 1 end");
    await is("running");
    const frame = Number(await page.textContent("#frames"));
    await page.waitForFunction((least) => Number(document.getElementById("frames").textContent) > least, frame + 10);
    await stop();
  }
  await enter('return "counted " .. tostring(n > 0)');
  await shows(/interrupted![^]*interrupted![^]*counted true/);
  await enter("os.exit()");
  await is("ended");
  assert.deepEqual(errors, []);
});
