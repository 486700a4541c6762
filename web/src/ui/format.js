// Figures as text. What is unknown is a dash, never 0.

/** @typedef {number | null | undefined} Figure */

export const UNKNOWN = "–";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

/** @param {Figure} value */
export function count(value) {
  return value == null ? UNKNOWN : WHOLE.format(value);
}

/** @param {Figure} value */
export function number(value) {
  if (value == null) return UNKNOWN;
  return value === 0 || Math.abs(value) >= 1000 ? WHOLE.format(value) : THREE_DIGITS.format(value);
}

/** @param {Figure} value */
export function seconds(value) {
  if (value == null) return UNKNOWN;
  const size = Math.abs(value);
  if (size >= 0.9995 || size === 0) return `${number(value)} s`;
  const [scaled, unit] = size >= 0.9995e-3 ? [value * 1e3, "ms"] : [value * 1e6, "µs"];
  return `${Number(scaled.toPrecision(3))} ${unit}`;
}

/** @param {Figure} share */
export function percent(share) {
  if (share == null || !Number.isFinite(share)) return UNKNOWN;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * With as many digits as the terminal gives a gain.
 * @param {Figure} ratio
 */
export function times(ratio) {
  if (ratio == null) return UNKNOWN;
  if (ratio < 1.5) return `${ratio.toFixed(2)}×`;
  return `${ratio.toFixed(ratio < 10 ? 1 : 0)}×`;
}

/** @param {Figure} size */
export function bytes(size) {
  if (size == null) return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const scaled = size / 1024 ** power;
  return `${scaled < 100 ? Number(scaled.toPrecision(3)) : Math.round(scaled)} ${units[power]}`;
}

/**
 * An amount as a profile holds it.
 * @param {number} value
 * @param {{ unit: string }} metric
 */
export function amount(value, { unit }) {
  return unit === "ns" ? seconds(value / 1e9) : count(value);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun, several = `${noun}s`) {
  return `${count(number)} ${number === 1 ? noun : several}`;
}

/**
 * FILE:LINE, without the file's folder.
 * @param {unknown} file
 * @param {unknown} [line]
 */
export function place(file, line) {
  if (file == null) return UNKNOWN;
  const name = String(file).split("/").at(-1);
  return line == null ? `${name}` : `${name}:${line}`;
}

/**
 * A name from JSON, as a heading.
 * @param {string} name
 */
export function title(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/**
 * A word as a shell needs it.
 * @param {string} word
 */
export function quoted(word) {
  return /^[\w:.]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
