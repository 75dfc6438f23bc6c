// Figures and tables as Markdown. A megabyte is a million bytes.

/** @typedef {Record<string, string>} Row by the headings of the columns */

/** @param {number} value */
const threeDigits = (value) => (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3));

/** @param {number} us */
export function duration(us) {
  if (us > 0 && us < 1) return `${(us * 1e3).toFixed(0)} ns`;
  if (us < 1e3) return `${Number(threeDigits(us))} µs`;
  return us < 1e6 ? `${threeDigits(us / 1e3)} ms` : `${threeDigits(us / 1e6)} s`;
}

/** @param {number} count */
export function bytes(count) {
  if (count <= 1e3) return `${count.toFixed(0)} bytes`;
  return count < 1e6 ? `${threeDigits(count / 1e3)} KB` : `${threeDigits(count / 1e6)} MB`;
}

/** @param {number} value */
export const ratio = (value) => `${value.toFixed(value < 0.1 ? 3 : 2)}x`;

/**
 * @param {Row[]} rows
 * @returns {string} their table, without the columns that are empty
 */
export function table(rows) {
  const headings = new Set(rows.flatMap(Object.keys));
  const header = [...headings].filter((heading) => rows.some((row) => row[heading]));
  const lines = [header, header.map(() => "---"), ...rows.map((row) => header.map((heading) => row[heading]))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
