// Numbers and names as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const GROUPED = new Intl.NumberFormat("en-US");

/** Binary units to three figures, as in the terminal. */
export function bytes(count) {
  if (count < 1024) return `${count} B`;
  const power = Math.min(Math.floor(Math.log2(count) / 10), UNITS.length - 1);
  const size = count / 1024 ** power;
  return `${size.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${UNITS[power]}`;
}

/** A size from a report's total, which is a lower bound under a loop of unknown length. */
export function atLeast(total, size) {
  return `${total.unknown_runs ? "≥ " : ""}${bytes(size)}`;
}

export function number(count) {
  return GROUPED.format(count);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 1 ? "<1%" : `${Math.round(share)}%`;
}

/** How often something runs; `null` is unknown, as in an open-ended loop or a reducer. */
export function runs(count) {
  return count === null ? "unknown" : number(count);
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
