// A worker for `workerd test`, which calls itself through SELF. With SHARED, all requests use one instance.
import { load } from "cowrt.js";
import guest from "guest.wasm";

const start = () => load(guest, { imports: { host: { later: async (value) => value } } });
let shared;

export default {
  async fetch(request, env) {
    const [, name, argument] = new URL(request.url).pathname.split("/");
    const app = env.SHARED ? (shared ??= await start()) : await start();
    const result = app.call(name, [Number(argument)], name === "hang" ? { timeout: 30 } : {});
    return new Response(await result.then(String, (error) => error.name));
  },

  async test(_, env) {
    const ask = (path) => env.SELF.fetch(`http://self/${path}`).then((reply) => reply.text());
    const answers = [];
    for (const path of ["twice/21", "nap/5", "hang/0", "nap/6"]) answers.push(await ask(path));
    answers.push(...(await Promise.all(["nap/20", "nap/60", "hang/0", "nap/40"].map(ask))), await ask("nap/7"));
    console.log(`answers: ${answers}`);
  },
};
