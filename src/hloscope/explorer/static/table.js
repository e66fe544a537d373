// A sortable table of any length, whose rows can be chosen by key.

import { h, replace } from "./dom.js";
import { plainKey, rowAfter } from "./keys.js";
import { currentState, go, nudge, remember } from "./route.js";
import { Rows } from "./rows.js";
import { droppable, Widths } from "./widths.js";

const ROW_HEIGHT = 28;

const tables = new WeakMap();

/**
 * A column is `{title, value, cell, look, isNumber}`, and what `widths.js` reads. `value(item)` is
 * what it sorts by, and `cell(item)` what it shows, if that differs.
 *
 * With `at(item)`, choosing a row puts that under `key` in the address. The sorting is there too,
 * under the table's `name`. The table is `most` rows tall at most, or takes the height there is.
 */
export class Table {
  #sortKey;
  #columns;
  #at;
  #key;
  #given = [];
  #items = [];
  #sorting;
  #selected;
  #cursor = -1;
  #head = h(".row.head", { role: "row" });
  #rows;
  element;
  keys; // the element that takes the focus

  constructor(name, columns, items, { most, at, key = "at", rowHeight = ROW_HEIGHT } = {}) {
    this.#rows = new Rows(
      rowHeight,
      (row) => this.#row(row),
      () => widths.fit(),
    );
    this.keys = this.#rows.element;
    this.element = h(".table", { role: "grid" }, this.#head, this.keys);
    this.element.style.setProperty("--row", `${rowHeight}px`);
    this.#sortKey = `sort-${name}`;
    this.#columns = columns;
    this.#at = at;
    this.#key = key;
    if (most) this.keys.style.maxHeight = `${most * rowHeight}px`;
    this.keys.addEventListener("keydown", (event) => this.#press(event));
    this.keys.setAttribute("aria-label", name);
    tables.set(this.element, this);
    const widths = new Widths(this.element, columns);
    this.change(items);
  }

  /** Other items are shown from their top. The same ones stay as they are. */
  set items(items) {
    const old = this.#given;
    if (items.length === old.length && items.every((item, n) => item === old[n])) return;
    this.#rewind();
    this.change(items);
  }

  /** Replaces the items and keeps the place, as unfolding a row should. */
  change(items) {
    this.#given = items;
    this.#sorting = currentState()[this.#sortKey];
    const [column, sign] = this.#order();
    this.#items = column ? sorted(items, column.value, sign) : items;
    replace(
      this.#head,
      this.#columns.map((each, n) => this.#heading(each, n, each === column && sign)),
    );
    this.#rows.count = items.length;
  }

  /** The item that the keys are on. */
  get current() {
    return this.#items[this.#cursor];
  }

  /** Marks the rows that `at` gives this text for, and brings one of them into sight. */
  select(text) {
    const isIt = (item) => item !== undefined && this.#at(item) === text;
    const isNew = text !== this.#selected;
    this.#selected = text;
    const needsRow = isNew ? !isIt(this.current) : this.current === undefined;
    if (!needsRow) return this.#rows.redraw();
    this.#cursor = text ? this.#items.findIndex(isIt) : -1;
    this.#rows.redraw(this.#cursor < 0 ? null : this.#cursor);
  }

  /** Draws the rows, sorted as the address now says. */
  refresh() {
    if (this.#sorting === currentState()[this.#sortKey]) return this.#rows.redraw();
    this.#rewind();
    this.change(this.#given);
  }

  #rewind() {
    this.#cursor = -1;
    this.#rows.rewind();
  }

  /** The column to sort by, and 1 or -1. In the address, a minus before its title is descending. */
  #order() {
    const title = this.#sorting?.replace(/^-/, "");
    const column = this.#columns.find((each) => each.value && each.title === title);
    return [column, title === this.#sorting ? 1 : -1];
  }

  #heading(column, n, sign) {
    const sortBy = () => {
      const isDescending = sign ? sign > 0 : column.isNumber;
      remember({ [this.#sortKey]: `${isDescending ? "-" : ""}${column.title}` });
      this.refresh();
    };
    const attributes = {
      role: "columnheader",
      class: column.isNumber && "number",
      style: droppable(n),
      "aria-sort": sign && (sign > 0 ? "ascending" : "descending"),
    };
    const button = column.value && h("button", { onclick: sortBy }, column.title);
    return h("", attributes, button ?? column.title);
  }

  #press(event) {
    const row = rowAfter(event, this.#cursor, this.#items.length);
    if (row !== null) {
      this.#choose(row, nudge);
    } else if (plainKey(event) === "Enter" && event.target === this.keys && this.#cursor >= 0) {
      const drawn = this.#row(this.#cursor);
      (drawn.querySelector("a") ?? drawn.querySelector("button"))?.click();
    } else {
      return;
    }
    event.preventDefault();
  }

  #choose(row, move) {
    this.#cursor = row;
    this.keys.focus({ preventScroll: true });
    this.#rows.redraw(row);
    const at = this.#at?.(this.current);
    if (at) move({ [this.#key]: at });
  }

  #row(row) {
    const item = this.#items[row];
    const at = this.#at?.(item);
    const isSelected = Boolean(at) && at === this.#selected;
    const onclick = (event) => {
      if (event.target.closest("a, button")) this.#cursor = row;
      else if (getSelection().isCollapsed) this.#choose(row, go);
    };
    const attributes = {
      role: "row",
      class: [isSelected && "selected", row === this.#cursor && "current"],
      "aria-selected": String(isSelected),
      onclick,
    };
    const cells = this.#columns.map((column, n) => cell(column, item, n));
    return h(".row", attributes, cells);
  }
}

function sorted(items, value, sign) {
  const keys = items.map(value);
  const compare = (a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0);
  return [...items.keys()].sort(compare).map((place) => items[place]);
}

function cell(column, item, n) {
  const content = (column.cell ?? column.value)(item);
  const title = typeof content === "string" && !column.isNumber && content;
  const attributes = { role: "gridcell", title, class: [column.isNumber && "number", column.look] };
  return h("", { ...attributes, style: droppable(n) }, content);
}

/** A table that is made once and never changed. */
export function table(name, columns, items, most) {
  return new Table(name, columns, items, { most }).element;
}

/** Refreshes the tables of a view that is about to be shown. Back may have changed their order. */
export function refreshTablesIn(element) {
  for (const each of element.querySelectorAll(".table")) tables.get(each).refresh();
}
