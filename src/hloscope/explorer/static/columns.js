// The columns that tables share. `table.js` says what a column is.

import { h } from "./dom.js";
import { bytes, runs } from "./format.js";
import { positionLink, sourceLink } from "./parts.js";

const LINE_DIGITS = 12;
const SHORT_TEXT = 170; // pixels. Longer texts may be cut off, and are whole in a tooltip.

export function textColumn(title, value, width, look) {
  return { title, value, width, look, fits: SHORT_TEXT };
}

/** `show(value, item)` formats a number. */
export function numberColumn(title, value, show, width = 76) {
  // What is unknown, such as the runs of an open-ended loop, may be the greatest of all.
  const key = (item) => value(item) ?? Infinity;
  return { title, value: key, cell: (item) => show(value(item), item), width, isNumber: true };
}

/** For a figure that some rows lack. Those are blank, and count as the least. */
export function figureColumn(title, value, show, width = 96) {
  const cell = (item) => (value(item) ? show(value(item), item) : "");
  return { title, value: (item) => value(item) ?? 0, cell, width, isNumber: true };
}

export function bytesColumn(title, value, width = 84) {
  return numberColumn(title, value, bytes, width);
}

/** The `runs` of copies or collectives, and the `total_bytes` of all of them, with their bounds. */
export function runsColumns() {
  const bounded = (size, each) =>
    each.runs === null ? `${bytes(size)}+` : `${each.in_branch ? "≤ " : ""}${bytes(size)}`;
  const times = (count, each) => runs(count, each.in_branch);
  return [
    numberColumn("Runs", (each) => each.runs, times, 56),
    numberColumn("In all", (each) => each.total_bytes, bounded, 84),
  ];
}

/** `link(text)` makes the cell, and may be told what to do with a name that has no page. */
export function positionColumn(title, value, width = 1.3, link = positionLink) {
  const cell = (item) => Boolean(value(item)) && link(value(item));
  return { title, value: (item) => value(item) ?? "", cell, width, fits: Infinity };
}

export function shapeColumn(shape, width = 1) {
  return textColumn("Shape", shape, width, "mono");
}

/** Sorts by file and then by line. `isNear(item)` says that the line is only the nearest. */
export function sourceColumn(source, width = 1, isNear = () => false) {
  const value = (item) => {
    const found = source(item);
    return found ? `${found.file}\0${String(found.line).padStart(LINE_DIGITS)}` : "\uffff";
  };
  const cell = (item) => sourceLink(source(item), isNear(item));
  return { title: "Source", value, cell, width, fits: Infinity };
}

/** The first of the `sources` of a report's record. */
export function recordSourceColumn(width = 0.9) {
  const isNear = (each) => each.is_source_inferred;
  return sourceColumn((each) => each.sources[0], width, isNear);
}

/** What most lists of rows show. An argument has its name in place of a line. */
export function instructionColumns(module, rowOf = (row) => row) {
  const source = sourceColumn((item) => module.source.at(rowOf(item)));
  const argument = (item) => module.arguments[rowOf(item)];
  return [
    positionColumn("Instruction", (item) => module.name[rowOf(item)], 1.5),
    { ...textColumn("Opcode", (item) => module.opcode.at(rowOf(item)), 0.9), optional: 2 },
    { ...shapeColumn((item) => module.briefly(module.shapeOf(rowOf(item))), 1.2), optional: 1 },
    { ...source, cell: (item) => source.cell(item) ?? h("span.source", argument(item)) },
  ];
}

/** The same column, for rows whose order means something. */
export function unsortable({ value, cell = value, ...look }) {
  return { ...look, cell };
}
