// Figures and tables as Markdown. A megabyte is a million bytes.

/** @param {number} value */
const threeDigits = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

/** @param {number} us */
export function duration(us) {
  if (us < 1e3) return `${us} µs`;
  return us < 1e6 ? `${threeDigits(us / 1e3)} ms` : `${threeDigits(us / 1e6)} s`;
}

/** @param {number} count */
export function bytes(count) {
  if (count <= 1e3) return `${count.toFixed(0)} bytes`;
  return count < 1e6 ? `${threeDigits(count / 1e3)} KB` : `${threeDigits(count / 1e6)} MB`;
}

/** @param {number} value */
export function ratio(value) {
  return `${value.toFixed(2)}x`;
}

/**
 * @param {string[]} header
 * @param {string[][]} rows
 */
export function table(header, rows) {
  const lines = [header, header.map(() => "---"), ...rows];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
