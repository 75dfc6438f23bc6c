// Joins Lua's standard streams to the page, and Control-C to its handler of SIGINT.

const SIGINT = 2;

/** The page keeps this many characters of what has been printed. */
const SCROLLBACK = 100_000;

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const [screen, line, interrupt, status, frames] = ["screen", "line", "interrupt", "status", "frames"].map(element);

/** @type {number[]} the bytes that Lua is yet to read, last first */
let typed = [];
/** @type {number[]} the bytes that are yet to be shown */
let printed = [];
/** @type {(() => void) | undefined} set while Lua waits for a line */
let onTyped;

/** @param {number} byte */
const print = (byte) => {
  if (printed.push(byte) > 2 * SCROLLBACK) printed = printed.slice(-SCROLLBACK);
};

/** @param {string} text */
const showStatus = (text) => {
  status.textContent = text;
  interrupt.disabled = text !== "running";
};

const decoder = new TextDecoder();
(function draw(count = 0) {
  frames.textContent = String(count);
  if (printed.length > 0) {
    const text = decoder.decode(new Uint8Array(printed.splice(0)), { stream: true });
    screen.textContent = (screen.textContent + text).slice(-SCROLLBACK);
    line.scrollIntoView({ block: "nearest" });
  }
  requestAnimationFrame(() => draw(count + 1));
})();

const { default: createLua } = await import(new URL("lua.js", import.meta.url).href);
const lua = await createLua({
  arguments: ["-i"],
  stdin: () => typed.pop(),
  stdout: print,
  stderr: print,
  async untilTyped() {
    showStatus("ready");
    if (typed.length === 0) await new Promise((resolve) => (onTyped = () => resolve(undefined)));
    onTyped = undefined;
    showStatus("running");
  },
  onExit: () => showStatus("ended"),
});

const stop = () => interrupt.disabled || lua._raise(SIGINT);
interrupt.onclick = stop;
line.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key === "c" && event.ctrlKey) stop();
  if (event.key !== "Enter") return;
  const bytes = [...new TextEncoder().encode(`${line.value}\n`)];
  bytes.forEach(print);
  typed = bytes.reverse().concat(typed);
  line.value = "";
  onTyped?.();
};
