// Builds C guests with target/release/cowrt, once for each state of their sources.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";

import { load } from "cowrt";
import { VirtualClock } from "./clock.js";

export const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
export const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const COWRT = join(TARGET, "release/cowrt");
const OUTPUT = join(TARGET, "tmp/js");

const SHARED = join(ROOT, "tests/guests/embedding");
const DIRECTORIES = [join(ROOT, "host/js/test/guests"), SHARED, ROOT];

/** Gives the module's path. A source without a `main` becomes a reactor. */
export function build(name, ...flags) {
  const source = DIRECTORIES.map((directory) => join(directory, `${name}.c`)).find(existsSync);
  const text = readFileSync(source, "utf8");
  const key = JSON.stringify([
    text,
    readFileSync(join(SHARED, "embedding.h"), "utf8"),
    flags,
    statSync(COWRT).mtimeMs,
  ]);
  const path = join(OUTPUT, `${createHash("sha1").update(key).digest("hex")}.wasm`);
  if (!existsSync(path)) {
    mkdirSync(OUTPUT, { recursive: true });
    const model = text.includes("int main(") ? [] : ["-mexec-model=reactor"];
    execFileSync(COWRT, ["cc", "-O2", ...model, ...flags, `-I${SHARED}`, source, "-o", path]);
  }
  return path;
}

const modules = new Map();

export function compiled(name, ...flags) {
  const path = build(name, ...flags);
  if (!modules.has(path)) modules.set(path, new WebAssembly.Module(readFileSync(path)));
  return modules.get(path);
}

/** Loads a guest that is closed when the test ends. The imports of `host` that are not given throw. */
export async function open(t, name, { flags = [], host = {}, ...options } = {}) {
  const module = compiled(name, ...flags);
  const unexpected = WebAssembly.Module.imports(module)
    .filter((each) => each.module === "host")
    .map((each) => [
      each.name,
      () => {
        throw new Error("the test did not expect this call");
      },
    ]);
  const imports = { host: { ...Object.fromEntries(unexpected), ...host } };
  const app = await load(module, { imports, stderr() {}, ...options });
  t.after(() => app.close());
  return app;
}

/**
 * Runs `body({ start, clock })` at both ends of optimisation, under each setting that moves
 * collections and switches. `start` loads a guest on that virtual clock.
 */
export function everyWay(title, body) {
  describe(title, () => {
    for (const level of ["-O0", "-O2"]) {
      for (const COWRT of ["", "gcstress=1", "quantum=1"]) {
        test(`${level} ${COWRT}`, { timeout: 120_000 }, async (t) => {
          const clock = new VirtualClock();
          const start = (name, { flags = [], ...options } = {}) =>
            open(t, name, { flags: [level, ...flags], env: { COWRT }, clock, ...options });
          await body({ start, clock });
        });
      }
    }
  });
}

/** A promise with its functions. */
export function deferred() {
  const result = {};
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }));
  return result;
}
