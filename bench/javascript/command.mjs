// Runs a command under the npm package, as scripts/run-node.mjs does on node:wasi.
import { load } from "cowrt";

const args = process.argv.slice(2);
process.exitCode = await (await load(args[0], { args })).run();
