// The bundle on Cloudflare's runtime.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { temporary } from "../support/files.js";
import { ROOT, build } from "../support/guests.js";

const FILES = { "service.js": "host/js/test/pages/service.js", "cowrt.js": "host/js/dist/cowrt.js" };

const config = (date, isShared) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (services = [(name = "main", worker = (
  modules = [
    (name = "service.js", esModule = embed "service.js"),
    (name = "cowrt.js", esModule = embed "cowrt.js"),
    (name = "guest.wasm", wasm = embed "guest.wasm"),
  ],
  bindings = [(name = "SELF", service = "main"), (name = "SHARED", json = "${isShared}")],
  compatibilityDate = "${date}",
))]);`;

for (const date of ["2023-01-01", "2026-10-01"]) {
  for (const isShared of [true, false]) {
    test(`requests with ${isShared ? "one instance" : "an instance each"}, as of ${date}`, (t) => {
      const directory = temporary(t);
      for (const [name, path] of Object.entries(FILES)) copyFileSync(join(ROOT, path), join(directory, name));
      copyFileSync(build("naps"), join(directory, "guest.wasm"));
      writeFileSync(join(directory, "config.capnp"), config(date, isShared));
      const options = { cwd: directory, encoding: "utf8", timeout: 120_000 };
      const { stdout, stderr } = spawnSync(join(ROOT, "node_modules/.bin/workerd"), ["test", "config.capnp"], options);
      assert.match(stdout + stderr, /answers: 42,5,TimeoutError,6,20,60,TimeoutError,40,7\n/);
    });
  }
}
