// Serves a fixed set of files on loopback.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";

/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".wasm": "application/wasm",
};

/**
 * The example's files, by name.
 * @param {string} module the path of render.wasm
 */
export function pageFiles(module) {
  const own = ["index.html", "style.css", "main.js", "plots.js"].map((name) => [
    name,
    new URL(name, import.meta.url),
  ]);
  return { ...Object.fromEntries(own), "render.wasm": module };
}

/**
 * @param {Record<string, string | URL>} files by name; the package is added as cowrt.js
 * @param {number} [port] by default, any that is free
 */
export async function serve(files, port = 0) {
  const bundle = new URL("dist/cowrt.js", import.meta.resolve("cowrt/package.json"));
  const served = new Map(Object.entries({ ...files, "cowrt.js": bundle }));
  const server = createServer(async (request, response) => {
    const name = request.url?.split("?")[0].slice(1) || "index.html";
    const body = await readFile(served.get(name) ?? "").catch(() => undefined);
    response
      .writeHead(body ? 200 : 404, { "content-type": TYPES[extname(name)] ?? "text/plain" })
      .end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${address.port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
