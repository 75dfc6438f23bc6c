// Runs a command under the npm package, as `cowrt run --stats` does: command.mjs app.wasm [FILE].
import process from "node:process";
import { load } from "cowrt";

const [module = "", record] = process.argv.slice(2);
const app = await load(module, { record });
process.exitCode = await app.run();
console.error(`cowrt: memory ${app.memory.size} bytes`);
