// The cards that show what stands at a position: its values, their buffers, ranges and uses.

import { range } from "./data.js";
import { h } from "./dom.js";
import { counted, number } from "./format.js";
import { bar, card, chip, link, note, positionLink, problem } from "./parts.js";
import {
  bytesColumn,
  instructionColumns,
  numberColumn,
  positionColumn,
  table,
  textColumn,
} from "./table.js";

const TABLE_ROWS = 8;

export function valueCards(module, values, place) {
  if (values.error) return card("Values", null, problem(values));
  const end = place.position + (place.shape.nodes ?? 1);
  const held = range(end, place.position).flatMap((position) =>
    values.held.at(position).map((value) => ({ position, value })),
  );
  const distinct = [...new Set(held.map(({ value }) => value))];
  const aside = values.range ? counted(distinct.length, "value") : "no schedule, so no live ranges";
  return [
    card("Values", aside, table(valueColumns(module, values), held, TABLE_ROWS)),
    usesCard(module, values, distinct),
    distinct.length === 1 && bufferCard(module, values, distinct[0]),
  ];
}

function valueColumns(module, values) {
  const at = ({ position }) => module.placeAt(position);
  return [
    {
      title: "Position",
      value: ({ position }) => position,
      cell: (item) =>
        h("span", { class: module.isDead(item.position) && "dead" }, positionLink(at(item).text)),
      width: 1.3,
    },
    textColumn("Shape", (item) => module.briefly(at(item).shape), 1, "mono"),
    bytesColumn("Size", (item) => at(item).shape.bytes),
    ...ownColumns(module, values, "Made by"),
    numberColumn("Buffer", ({ value }) => values.buffer[value], number),
  ];
}

/** What is said of a value wherever it is listed. */
function ownColumns(module, values, title) {
  const maker = ({ value }) => module.placeAt(values.position[value]).text;
  const marks = ({ value }) => [
    values.is_phi[value] === 1 && chip("phi"),
    values.live_out[value] === 1 && chip("output"),
  ];
  return [
    positionColumn(title, maker),
    { title: "", cell: marks, width: 112 },
    ...(values.range ? rangeColumns(values) : []),
  ];
}

function rangeColumns(values) {
  const span = ({ value }) => values.range.at(value);
  const steps = (item) => {
    const [start, end] = span(item);
    if (start === undefined) return h("span.faint", "no memory");
    const label = `${number(start)} – ${number(end)}`;
    return link({ view: "memory", t: start }, label);
  };
  const stretch = (item) => {
    const [start, end] = span(item);
    return start !== undefined && bar(end - start + 1, values.steps + 1, start);
  };
  return [
    { title: "Live range", value: (item) => span(item)[0] ?? -1, cell: steps, width: 124 },
    { title: "", cell: stretch, width: 1 },
  ];
}

function usesCard(module, values, distinct) {
  const uses = distinct.flatMap((value) => {
    const operands = values.use_operands.at(value);
    return values.use_rows
      .at(value)
      .map((row, place) => ({ value, row, operand: operands[place] }));
  });
  const [name, ...others] = instructionColumns(module, ({ row }) => row);
  const columns = [
    name,
    numberColumn("Operand", ({ operand }) => operand, number),
    ...others,
    positionColumn("Value", ({ value }) => module.placeAt(values.position[value]).text),
  ];
  const content = uses.length ? table(columns, uses, TABLE_ROWS) : note("No instruction reads it.");
  return card("Uses", `${counted(uses.length, "use")}, through tuples, calls and loops`, content);
}

function bufferCard(module, values, own) {
  const buffer = values.buffer[own];
  const members = values.members.at(buffer).map((value) => ({ value }));
  if (members.length === 1) return null;
  const content = table(ownColumns(module, values, "Value"), members, TABLE_ROWS);
  return card(
    `Buffer ${number(buffer)}`,
    `${number(members.length)} values take turns in it`,
    content,
  );
}
