// A wasi:http service under `cowrt serve`: in blocking style on cowrt, and in async Rust without it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

import { COWRT } from "../build.mjs";
import { execute, findProgram } from "../command.mjs";
import { bytes } from "../format.mjs";
import { bestOf } from "../measure.mjs";
import { OUTPUT, SOURCES } from "../paths.mjs";
import { row } from "../report.mjs";
import { median } from "../statistics.mjs";

const [CONNECTIONS, WAITERS, INSTANCES, MANY_REQUESTS] = [16, 10_000, 100, 1_000_000];

const MICROSECONDS = /** @type {Record<string, number>} */ ({ us: 1, ms: 1e3, s: 1e6 });

/** @type {(name: string, features: string) => Promise<string>} */
async function build(name, features) {
  console.error(`building the service for ${name}`);
  const [target, file] = [join(OUTPUT, "service"), join(OUTPUT, `service.${name}.wasm`)];
  const options = ["--release", "--target=wasm32-wasip2", `--features=${features}`, "--target-dir", target];
  const env = { CARGO_TARGET_WASM32_WASIP2_LINKER: COWRT };
  await execute(["cargo", "build", ...options], { cwd: join(SOURCES, "service"), env });
  copyFileSync(join(target, "wasm32-wasip2/release/bench_service.wasm"), file);
  return file;
}

/**
 * Measures something on a server of its own, on loopback.
 * @template T
 * @param {string} file
 * @param {(url: string) => Promise<T>} measure
 */
async function served(file, measure) {
  const server = spawn(COWRT, ["serve", "--addr=0", file], { env: { ...process.env, COWRT: undefined } });
  try {
    const [line] = await once(createInterface(server.stderr), "line");
    const url = line.match(/http:\S+/)?.[0];
    if (!url) throw new Error(line);
    return await measure(url);
  } finally {
    server.kill("SIGKILL");
    await once(server, "exit");
  }
}

/** @param {string} url */
const get = async (url) => (await fetch(url)).text();

/** @type {(url: string, connections: number) => Promise<{ requests: number, us: number, slowUs: number }>} */
async function load(url, connections) {
  const { output } = await execute(["wrk", "--threads=1", `--connections=${connections}`, "--duration=3s", "--latency", url]);
  const [, slow, unit, requests, rate] = output.match(/99%\s+([\d.]+)(\w+)\s+(\d+) requests.*Requests\/sec:\s+(\S+)/s) ?? [];
  if (!rate || /Non-2xx|Socket errors/.test(output)) throw new Error(output);
  return { requests: Number(requests), us: 1e6 / Number(rate), slowUs: Number(slow) * MICROSECONDS[unit] };
}

/** @type {(url: string, path: string) => import("node:net").Socket} a request whose response nobody reads */
function begin(url, path) {
  const { port, hostname, host } = new URL(url);
  const socket = connect(Number(port), hostname).on("error", () => {});
  socket.write(`GET ${path} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
  return socket;
}

/** @param {string} url */
async function bytesOfWaiter(url) {
  const before = Number(await get(`${url}memory`));
  /** @type {import("node:net").Socket[]} */
  const sockets = [];
  while (sockets.length < WAITERS) {
    sockets.push(...Array.from({ length: 500 }, () => begin(url, "/wait")));
    for (let tries = 0; Number(await get(`${url}waiting`)) < sockets.length; tries++) {
      if (tries === 1000) throw new Error(`${sockets.length} requests did not all arrive: raise ulimit -n`);
      await setTimeout(10);
    }
  }
  const after = Number(await get(`${url}memory`));
  sockets.forEach((socket) => socket.destroy());
  return (after - before) / WAITERS;
}

/** @param {string} url */
async function besideSpinner(url) {
  const spinner = begin(url, "/spin");
  const { slowUs } = await load(url, 1);
  spinner.destroy();
  return slowUs;
}

/** @param {string} url */
async function firstReply(url) {
  const { port, hostname, host } = new URL(url);
  const socket = connect({ port: Number(port), host: hostname, noDelay: true }).setEncoding("utf8");
  /** @type {number[]} */
  const times = [];
  /** @type {(path: string, ending: string) => Promise<void>} */
  const ask = async (path, ending) => {
    socket.write(`GET ${path} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
    for (let text = ""; !text.endsWith(ending); ) text += (await once(socket, "data"))[0];
  };
  while (times.length < INSTANCES) {
    await ask("/trap", "Error\n");
    await setTimeout(2);
    const start = performance.now();
    await ask("/", "0\r\n\r\n");
    times.push((performance.now() - start) * 1e3);
  }
  socket.destroy();
  return median(times);
}

/** @param {string} url */
async function memoryOverTime(url) {
  let { requests } = await load(url, CONNECTIONS);
  const early = Number(await get(`${url}memory`));
  for (const first = requests; requests < first + MANY_REQUESTS; ) requests += (await load(url, CONNECTIONS)).requests;
  return { early, late: Number(await get(`${url}memory`)) };
}

/** @type {import("../options.mjs").Answer} */
export async function answer(options) {
  if (!findProgram("wrk")) return console.error("skipping components: wrk is not on the PATH"), [];
  const files = { own: await build("cowrt", "cowrt"), peer: await build("peer", "") };
  /** @type {Record<string, (url: string) => Promise<number>>} */
  const measures = {
    us: async (url) => (await load(url, CONNECTIONS)).us,
    bytes: bytesOfWaiter,
    stall_us: besideSpinner,
    start: firstReply,
  };
  /** @type {Record<string, import("../measure.mjs").Trial>} */
  const trials = {};
  for (const [figure, measure] of Object.entries(measures))
    for (const [name, file] of Object.entries(files))
      trials[`${figure} ${name}`] = async () => ({ [figure]: await served(file, measure) });
  const read = await bestOf(trials, options);
  /** @type {(figure: string, heading: import("../report.mjs").Heading) => ReturnType<typeof row>} */
  const compare = (figure, heading) => {
    const [own, peer] = ["own", "peer"].map((name) => read(`${figure} ${name}`, figure));
    return row({ against: "async Rust", ...heading }, { Wasmtime: { own, peer } });
  };
  const { early, late } = await served(files.own, memoryOverTime);
  const flat = { title: "memory after a million more requests", against: "that after 3 s", times: 1, show: bytes };
  const rows = [
    compare("us", { title: "a small reply: time for each", times: 1 / 0.9 }),
    compare("bytes", { title: "10,000 requests that wait: memory for each", most: 4000, show: bytes }),
    compare("stall_us", { title: "99th percentile, beside a request that computes and allocates", most: 5000 }),
    compare("start", { title: "a new instance, to its first reply", times: 1.5 }),
    row(flat, { Wasmtime: { own: late, peer: early } }),
  ];
  return [rows.flat()];
}
