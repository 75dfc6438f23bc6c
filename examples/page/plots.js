// What the page draws by itself: the heap's history, and an animation that would show any stall.

/** @typedef {{ time: number, used: number, owned: number }} Sample in milliseconds and megabytes */

export const HISTORY_MILLISECONDS = 12_000;

const style = getComputedStyle(document.documentElement);
const [WARM, COOL, LINE, FAINT] = ["warm", "cool", "line", "faint"].map((name) =>
  style.getPropertyValue(`--${name}`),
);

/**
 * Clears a canvas, and gives it as many pixels as it covers.
 * @param {HTMLCanvasElement} canvas
 */
function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Sample[]} history oldest first
 */
export function plotHeap(canvas, history) {
  const { pen, width, height } = begin(canvas);
  const [first, last] = [history[0], history[history.length - 1]];
  const [left, top, bottom] = [46, 8, height - 8];
  const step = Math.ceil((last.owned + 1) / 16) * 4;
  const x = (/** @type {number} */ time) =>
    width - ((last.time - time) / HISTORY_MILLISECONDS) * (width - left);
  const y = (/** @type {number} */ megabytes) => bottom - (megabytes / (4 * step)) * (bottom - top);

  Object.assign(pen, {
    font: "11px system-ui, sans-serif",
    textAlign: "right",
    textBaseline: "middle",
  });
  for (let megabytes = 0; megabytes <= 4 * step; megabytes += step) {
    pen.fillStyle = LINE;
    pen.fillRect(left, Math.round(y(megabytes)), width, 1);
    pen.fillStyle = FAINT;
    pen.fillText(`${megabytes} MB`, left - 8, y(megabytes));
  }

  /** @type {(figure: "used" | "owned", colour: string, dashes: number[]) => void} */
  function line(figure, colour, dashes) {
    pen.beginPath();
    for (const sample of history) pen.lineTo(x(sample.time), y(sample[figure]));
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" });
    pen.setLineDash(dashes);
    pen.stroke();
  }
  line("owned", COOL, [4, 4]);
  line("used", WARM, []);
  pen.lineTo(width, bottom);
  pen.lineTo(x(first.time), bottom);
  pen.fillStyle = `${WARM}26`;
  pen.fill();
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} time in milliseconds
 */
export function swingPendulums(canvas, time) {
  const { pen, width, height } = begin(canvas);
  const count = 28;
  for (let index = 0; index < count; index++) {
    const x = ((index + 0.5) / count) * width;
    const y =
      height / 2 + (height / 2 - 8) * Math.sin((time / 1000) * (2 + index / 28) + index / 3);
    pen.fillStyle = LINE;
    pen.fillRect(x - 0.5, height / 2, 1, y - height / 2);
    pen.fillStyle = `color-mix(in oklab, ${COOL}, ${WARM} ${Math.round((100 * index) / count)}%)`;
    pen.beginPath();
    pen.arc(x, y, 4, 0, 2 * Math.PI);
    pen.fill();
  }
}
