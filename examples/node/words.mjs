// Counts a word in files, each on a goroutine that waits for Node to read it. Then it stops a call
// that never returns, beside which Node's own timers keep running.
import { readFile } from "node:fs/promises";
import { TimeoutError, load } from "cowrt";

const [module, word, ...paths] = process.argv.slice(2);
if (paths.length === 0) {
  console.error("usage: words.mjs words.wasm WORD FILE...");
  process.exit(2);
}

const app = await load(module, {
  imports: { host: { read_document: (index) => readFile(paths[index]) } },
});

console.log(await app.call("count", [word, paths.length], { returns: "string" }));

let ticks = 0;
const ticker = setInterval(() => ticks++, 10);
try {
  await app.call("spin", [], { timeout: 200 });
} catch (error) {
  if (!(error instanceof TimeoutError)) throw error;
  console.log(`${error.message}; meanwhile Node's timer ticked ${ticks} times`);
}
clearInterval(ticker);
app.close();
