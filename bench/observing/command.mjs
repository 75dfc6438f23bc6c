// Runs a command on the npm package, with a CPU profile if there is a second argument.
import process from "node:process";
import { load } from "cowrt";

const [module, isProfiled] = process.argv.slice(2);
const app = await load(module);
const log = isProfiled ? app.observe({ cpu: true }) : undefined;
process.exitCode = await app.run();
log?.end();
