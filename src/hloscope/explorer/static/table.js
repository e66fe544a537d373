// A sortable table of any length.

import { h, replace } from "./dom.js";
import { bytes, place } from "./format.js";
import { positionLink, sourceLink } from "./parts.js";
import { go } from "./route.js";
import { Rows } from "./rows.js";

const ROW_HEIGHT = 28;

/**
 * A column is `{title, width, value, cell, isNumber}`: `value(item)` is what it sorts by, and
 * `cell(item)` what it shows, if that differs. With `at(item)`, a click selects that position.
 * The table is `most` rows tall at most; without that it takes the height that there is.
 */
export class Table {
  #columns;
  #at;
  #items = [];
  #selected;
  #sorted = null;
  #sign = 1;
  #head = h(".row.head", { role: "row" });
  #rows = new Rows(ROW_HEIGHT, (row) => this.#row(this.#items[row]));
  element = h(".table", { role: "table" }, this.#head, this.#rows.element);

  constructor(columns, items, { most, at } = {}) {
    this.#columns = columns;
    this.#at = at;
    const widths = columns.map(({ width = 1 }) =>
      width > 9 ? `${width}px` : `minmax(0,${width}fr)`,
    );
    this.element.style.setProperty("--columns", widths.join(" "));
    if (most) this.#rows.element.style.maxHeight = `${most * ROW_HEIGHT}px`;
    this.items = items;
  }

  set items(items) {
    this.#items = this.#sorted ? this.#inOrder(items) : items;
    replace(
      this.#head,
      this.#columns.map((column) => this.#heading(column)),
    );
    this.#rows.count = items.length;
  }

  /** Marks the rows of this position, and scrolls to the first. */
  select(text) {
    this.#selected = text;
    const row = text ? this.#items.findIndex((item) => this.#at(item) === text) : -1;
    this.#rows.redraw(row < 0 ? null : row);
  }

  #inOrder(items) {
    const keys = items.map(this.#sorted.value);
    const compare = (a, b) =>
      keys[a] < keys[b] ? -this.#sign : keys[a] > keys[b] ? this.#sign : 0;
    return [...items.keys()].sort(compare).map((place) => items[place]);
  }

  #heading(column) {
    const order = column === this.#sorted && (this.#sign > 0 ? "ascending" : "descending");
    const attributes = {
      role: "columnheader",
      class: column.isNumber && "number",
      "aria-sort": order,
    };
    const button =
      column.value && h("button", { onclick: () => this.#sortBy(column) }, column.title);
    return h("", attributes, button ?? column.title);
  }

  #sortBy(column) {
    this.#sign = column === this.#sorted ? -this.#sign : column.isNumber ? -1 : 1;
    this.#sorted = column;
    this.#rows.element.scrollTop = 0;
    this.items = this.#items;
    this.#head.querySelector("[aria-sort] button").focus();
  }

  #row(item) {
    const at = this.#at?.(item);
    const onclick = at && ((event) => event.target.closest("a, button") || go({ at }));
    const attributes = { role: "row", class: at && at === this.#selected && "selected", onclick };
    return h(
      ".row",
      attributes,
      this.#columns.map((column) => cell(column, item)),
    );
  }
}

function cell(column, item) {
  const content = (column.cell ?? column.value)(item);
  const title = typeof content === "string" && content;
  return h("", { role: "cell", title, class: [column.isNumber && "number", column.look] }, content);
}

/** A table that is made once and never changed. */
export function table(columns, items, most) {
  return new Table(columns, items, { most }).element;
}

export function textColumn(title, value, width, look) {
  return { title, value, width, look };
}

export function numberColumn(title, value, show, width = 76) {
  // What is unknown, such as the runs of an open-ended loop, may be the greatest of all.
  const key = (item) => value(item) ?? Infinity;
  return { title, value: key, cell: (item) => show(value(item)), width, isNumber: true };
}

export function bytesColumn(title, value, width = 84) {
  return numberColumn(title, value, bytes, width);
}

export function positionColumn(title, value, width = 1.3) {
  return { title, value, cell: (item) => positionLink(value(item)), width };
}

export function sourceColumn(source, width = 1) {
  const value = (item) => place(source(item));
  return { title: "Source", value, cell: (item) => sourceLink(source(item)), width };
}

/** What most lists of rows show. */
export function instructionColumns(module, rowOf = (row) => row) {
  return [
    positionColumn("Instruction", (item) => module.name[rowOf(item)], 1.5),
    textColumn("Opcode", (item) => module.opcode.at(rowOf(item)), 0.9),
    textColumn("Shape", (item) => module.briefly(module.shapeOf(rowOf(item))), 1.2, "mono"),
    sourceColumn((item) => module.source.at(rowOf(item))),
  ];
}
