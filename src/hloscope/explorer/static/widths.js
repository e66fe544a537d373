// The widths of a table's columns. Users copy names and line numbers, so those are never cut off.
// As in the terminal, a table that is too wide drops its optional columns. Then it scrolls
// sideways.

// In pixels.
const CELL_PADDING = 16;
const ROW_PADDING = 28;
const NARROWEST = 64;
const LARGEST_SHARE = 9;

/**
 * A column's `width` is a share if it is small, and otherwise pixels. It grows to fit what it has
 * shown, up to `fits` pixels; a number always does. An `optional` one has a rank: the highest goes
 * first.
 */
export class Widths {
  #table;
  #columns;
  #least;

  constructor(table, columns) {
    this.#table = table;
    this.#columns = columns;
    this.#least = columns.map(({ width = 1 }) => (width > LARGEST_SHARE ? width : NARROWEST));
    this.#apply(Infinity);
  }

  /** Makes room for the rows that are drawn. */
  fit() {
    for (const row of this.#table.querySelectorAll(".row")) {
      for (const [n, { isNumber, fits = isNumber ? Infinity : 0 }] of this.#columns.entries()) {
        const needed = fits && Math.min(fits, textWidth(row.children[n]) + CELL_PADDING);
        this.#least[n] = Math.max(this.#least[n], Math.ceil(needed));
      }
    }
    this.#apply(this.#table.clientWidth);
  }

  #apply(room) {
    const columns = this.#columns.map((column, n) => ({ ...column, least: this.#least[n] }));
    const kept = new Set(columns);
    const needed = () => [...kept].reduce((sum, { least }) => sum + least, ROW_PADDING);
    const optional = columns.filter((each) => each.optional);
    for (const each of optional.sort((a, b) => b.optional - a.optional)) {
      if (needed() > room) kept.delete(each);
    }
    const track = ({ width = 1, least }) =>
      width > LARGEST_SHARE ? `${least}px` : `minmax(${least}px,${width}fr)`;
    const { style } = this.#table;
    style.setProperty("--columns", [...kept].map(track).join(" "));
    style.setProperty("--least", `${needed()}px`);
    for (const [n, each] of columns.entries()) {
      style.setProperty(`--display-${n}`, kept.has(each) ? "block" : "none");
    }
  }
}

/** The style that lets the cell of column `n` be dropped. */
export function droppable(n) {
  return { display: `var(--display-${n})` };
}

function textWidth(cell) {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  const range = new Range();
  if (!texts.nextNode()) return 0;
  range.setStartBefore(texts.currentNode);
  while (texts.nextNode());
  range.setEndAfter(texts.currentNode);
  return range.getBoundingClientRect().width;
}
