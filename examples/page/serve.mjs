// Serves the page until it is interrupted.
import { existsSync } from "node:fs";

import { pageFiles, serve } from "./server.mjs";

const [module = "", port = "0"] = process.argv.slice(2);
if (!existsSync(module)) {
  console.error("usage: serve.mjs render.wasm [PORT]");
  process.exit(2);
}
console.log(`Open ${(await serve(pageFiles(module), Number(port))).url}`);
