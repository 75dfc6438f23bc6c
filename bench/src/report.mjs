// A row of an answer: a figure beside its peer's, judged by its target.
import { duration, ratio } from "./format.mjs";

/**
 * @typedef {object} Heading
 * @property {string} title
 * @property {string} [against] the peer
 * @property {(value: number) => string} [show] by default, as a duration
 * @property {number} [most] the target, as the most that the figure may be
 * @property {number} [times] the target, as the most that its ratio to the peer's may be
 * @property {number} [more] how far above the peer's it may be, whatever the ratio
 * @property {number} [plus] what it may be beyond `times` the peer's
 */

/** @typedef {{ own: number, peer?: number } | import("./statistics.mjs").Estimate} Measured */

const MISSED = ", **missed**";

/** @type {(heading: Heading, measured: Measured) => string} */
function cell({ show = duration, most = Infinity, times = Infinity, more = -Infinity, plus = 0 }, measured) {
  if ("ratio" in measured) {
    const { low, high } = measured;
    const interval = low < high && high < Infinity ? ` (${low.toFixed(3)} to ${high.toFixed(3)})` : "";
    const verdict = low > times ? MISSED : high > times ? ", **unsettled**" : "";
    return `${measured.ratio.toFixed(3)}x${interval}${verdict}`;
  }
  const { own, peer } = measured;
  if (Number.isNaN(own)) return "";
  const isMissed = own > most || (peer !== undefined && own > Math.max(times * peer + plus, peer + more));
  const verdict = isMissed ? MISSED : "";
  if (peer === undefined) return show(own) + verdict;
  if (Number.isNaN(peer)) return `${show(own)} / not run${verdict}`;
  return `${show(own)} / ${show(peer)} = ${ratio(own / peer)}${verdict}`;
}

/**
 * @param {Heading} heading
 * @param {Record<string, Measured>} columns
 * @returns {import("./format.mjs").Row[]} the row, or none if nothing of it was measured
 */
export function row(heading, columns) {
  const { title, against = "", show = duration, most, times, more, plus } = heading;
  const multiple = times && ratio(times) + (plus ? ` plus ${show(plus)}` : "");
  const limits = [most && show(most), multiple, more && `${show(more)} more`];
  const cells = Object.entries(columns).map(([name, measured]) => [name, cell(heading, measured)]);
  if (cells.every(([, text]) => !text)) return [];
  const target = limits.filter(Boolean).join(", or ");
  return [{ Figure: title, Against: against, "At most": target, ...Object.fromEntries(cells) }];
}
