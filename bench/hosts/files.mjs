// Runs a command under the npm package with a root directory: a real one, or one in memory if that is named "-".
//
//   node files.mjs DIRECTORY MODULE [ARGUMENT...]
import { load } from "cowrt";

const [directory, ...args] = process.argv.slice(2);
const root = directory === "-" ? { files: {} } : { directories: { "/": directory } };
process.exitCode = await (await load(args[0], { args, ...root })).run();
