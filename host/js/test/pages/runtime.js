// For Bun and Deno, in a directory with the guests. It answers lines of standard input, and must then end by itself.
import { load, replay } from "cowrt";

const chunks = [];
const calls = await load("calls.wasm", { record: (chunk) => chunks.push(chunk) });
const seen = { ticker: await calls.exports.start_ticker() };
calls.sync.start_spinner();
seen.stopped = await calls.call("spin", [], { signal: AbortSignal.timeout(20) }).catch((error) => error.name);
seen.wrong = await calls.exports.add(1, null).catch((error) => error.name);
calls.close();
seen.replayed = await replay(Buffer.concat(chunks), "calls.wasm");

const trap = await (await load("calls.wasm")).exports.trap_after_sleep().catch((error) => error);
seen.trap = [trap.name, trap.guestStack.includes("outer_frame")];

const host = { fetch: async (key) => key, reenter: (depth) => nesting.sync.descend(depth), text: async () => "größe", fill() {} };
const nesting = await load("imports.wasm", { imports: { host } });
seen.imports = await Promise.all([nesting.exports.fetch_all(100), nesting.exports.descend(5), nesting.exports.text_length(0)]);

const args = ["", "copy", "/here/system.wasm", "/here/copy"];
seen.copied = await (await load("system.wasm", { args, directories: { "/here": "." } })).run();

console.error(JSON.stringify(seen));
await (await load("input.wasm", { args: ["", "prompt"], stdin: process.stdin })).run();
