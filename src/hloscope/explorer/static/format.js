// Numbers and names as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const PREFIXES = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"];
const TIME_UNITS = [
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "us"],
  [1e-9, "ns"],
];
const GROUPED = new Intl.NumberFormat("en-US");
// Python rounds a half to the even digit, and `toFixed` rounds it up.
const ROUNDED = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en-US", {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      roundingMode: "halfEven",
      useGrouping: false,
    }),
);
const NAMELESS = { scope: "(no scope)", type: "(none)", direction: "(none)" };

/** Binary units to three figures, as in the terminal. */
export function bytes(count) {
  if (count < 1024) return `${count} B`;
  const power = Math.min(Math.floor(Math.log2(count) / 10), UNITS.length - 1);
  return `${threeFigures(count / 1024 ** power)} ${UNITS[power]}`;
}

/** XLA's errors give a capacity to two decimals, and the user should recognize the figure. */
export function capacityText(count) {
  const gibibytes = count / 2 ** 30;
  return gibibytes >= 1 && gibibytes < 1024 ? `${ROUNDED[2].format(gibibytes)} GiB` : bytes(count);
}

/** A count or a rate in decimal units, as in the terminal. */
export function amount(count, unit) {
  if (count < 999.5) return `${ROUNDED[0].format(count)} ${unit}`;
  const power = PREFIXES.findIndex((_, n) => count < 999.5 * 1000 ** n);
  if (power < 0) return `${count.toExponential(2)} ${unit}`;
  return `${threeFigures(count / 1000 ** power)} ${PREFIXES[power]}${unit}`;
}

export function flops(count) {
  return amount(count, "FLOP");
}

export function seconds(time) {
  const [size, unit] = TIME_UNITS.find(([each]) => time >= 0.9995 * each) ?? TIME_UNITS.at(-1);
  return time ? `${threeFigures(time / size)} ${unit}` : "0 s";
}

function threeFigures(value) {
  return ROUNDED[value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2].format(value);
}

export function number(count) {
  return GROUPED.format(count);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 1) return "<1%";
  return share > 99 && share < 99.9999 ? ">99%" : `${ROUNDED[0].format(share)}%`;
}

/** How often something runs. `null` is unknown, and in a branch the count is an upper bound. */
export function runs(count, isInBranch) {
  return count === null ? "unknown" : `${isInBranch ? "≤ " : ""}${number(count)}`;
}

export function capitalized(text) {
  return text.slice(0, 1).toUpperCase() + text.slice(1);
}

export function bareShape(shape) {
  return shape.replace(/\{[^}]*\}/g, "");
}

/**
 * A group of a grouping `by` something: without its folders, and without a place after a newline.
 */
export function groupName(name, by) {
  const [own] = name.split("\n");
  return /(:\d+|\.py)$/.test(own) ? baseName(own) : own || (NAMELESS[by] ?? "(no line)");
}

/** A kind such as `dead-loop-state` as words. */
export function spaced(kind) {
  return kind.replace(/[-_]/g, " ");
}

export function place(source) {
  return source ? `${source.file}:${source.line}` : "";
}

/** A path or `file:line` without its folders. */
export function baseName(path) {
  return path.split(/[/\\]/).at(-1);
}

/** Cuts the middle out, since HLO names differ at their ends. */
export function clipped(text, most) {
  if (text.length <= most) return text;
  const tail = Math.floor(most / 3);
  return `${text.slice(0, most - tail - 1)}…${text.slice(text.length - tail)}`;
}

/** One of the theme's `.tint-N` classes. */
export function nthTint(count) {
  return `tint-${count % 8}`;
}
