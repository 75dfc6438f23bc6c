// Builds this crate, and writes it to dist/cowrt-replay.js as a string. Node, pages, workers and
// bundlers all import JavaScript in one way, whereas each finds a .wasm file in its own.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

const TARGET = "wasm32-unknown-unknown";
const DIST = new URL("../dist/", import.meta.url);

/**
 * Gives what a program prints, or ends the build if it fails.
 * @param {string} program
 * @param {...string} args
 */
function run(program, ...args) {
  const { error, status, stdout } = spawnSync(program, args, {
    cwd: new URL(".", import.meta.url),
    // Flags in the environment or in cargo's configuration are meant for the host.
    env: { ...process.env, CARGO_ENCODED_RUSTFLAGS: "" },
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  if (error) console.error(`building the package needs Rust: ${error.message}`);
  if (status !== 0) process.exit(1);
  return stdout.trim();
}

if (!existsSync(run("rustc", "--print=target-libdir", `--target=${TARGET}`)))
  run("rustup", "target", "add", TARGET);

const options = ["--quiet", "--profile=npm", "--message-format=json-render-diagnostics"];
const [path] = run("cargo", "build", `--target=${TARGET}`, ...options)
  .split("\n")
  .flatMap((line) => JSON.parse(line).filenames ?? [])
  .filter((name) => name.endsWith(".wasm"));

mkdirSync(DIST, { recursive: true });
const base64 = readFileSync(path, "base64");
writeFileSync(new URL("cowrt-replay.js", DIST), `export const BASE64 = "${base64}";\n`);
writeFileSync(new URL("cowrt-replay.d.ts", DIST), "export const BASE64: string;\n");
