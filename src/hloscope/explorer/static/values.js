// The cards that show what stands at a position: its values, their buffers, ranges and uses.

import {
  bytesColumn,
  instructionColumns,
  numberColumn,
  positionColumn,
  shapeColumn,
} from "./columns.js";
import { range } from "./data.js";
import { h } from "./dom.js";
import { counted, number } from "./format.js";
import { bar, card, chip, link, note, positionLink, problem, toMemory } from "./parts.js";
import { table } from "./table.js";

const TABLE_ROWS = 8;
const NO_USE_OF_PHI =
  "This phi has no use of its own. The values that meet in it are in its buffer, and have theirs.";

export function valueCards(module, values, place, peak) {
  if (values.error) return [card("Values", null, problem(values))];
  const end = place.position + (place.shape.nodes ?? 1);
  const held = range(end, place.position).flatMap((position) =>
    valuesIn(values, values.set_at[position]).map((value) => ({ position, value })),
  );
  const distinct = new Set(held.map(({ value }) => value));
  const aside = values.range ? counted(distinct.size, "value") : "no schedule, so no live ranges";
  // Where computations are shared, memory is measured on a flattened copy with steps of its own.
  const ranges = values.range ? rangeColumns(values, values.steps === peak.steps) : [];
  const columns = valueColumns(module, values, ranges);
  return [
    card("Values", aside, table("values", columns, held, TABLE_ROWS)),
    usesCard(module, values, distinct, module.isDead(place.position)),
    distinct.size === 1 && bufferCard(module, values, held[0].value, ranges),
  ];
}

/** The positions that define the values of a place's buffers. Memory names a buffer after one. */
export function aliasesOf(module, values, place) {
  const own = place && !values.error ? valuesIn(values, values.set_at[place.position]) : [];
  const buffers = new Set(own.map((value) => values.buffer[value]));
  const members = [...buffers].flatMap((buffer) => values.members.at(buffer));
  return new Set(members.map((value) => module.placeAt(values.position[value]).text));
}

/** A set of one value has that value's id. The others count on from there. */
function valuesIn(values, set) {
  const count = values.position.length;
  return set < count ? [set] : values.merged.at(set - count);
}

function valueColumns(module, values, ranges) {
  const at = ({ position }) => module.placeAt(position);
  return [
    {
      title: "Position",
      value: ({ position }) => position,
      cell: (item) =>
        h("span", { class: module.isDead(item.position) && "dead" }, positionLink(at(item).text)),
      width: 1.3,
      fits: Infinity,
    },
    { ...shapeColumn((item) => module.briefly(at(item).shape)), optional: 2 },
    bytesColumn("Size", (item) => at(item).shape.bytes),
    ...ownColumns(module, values, "Made by"),
    ...ranges,
    { ...numberColumn("Buffer", ({ value }) => values.buffer[value], number), optional: 4 },
  ];
}

/** What is said of a value wherever it is listed. */
function ownColumns(module, values, title) {
  const maker = ({ value }) => module.placeAt(values.position[value]).text;
  const marks = ({ value }) => [
    values.is_phi[value] === 1 && chip("phi"),
    values.live_out[value] === 1 && chip("output"),
  ];
  return [positionColumn(title, maker), { title: "", cell: marks, width: 112, optional: 1 }];
}

function rangeColumns(values, hasStepsOfMemory) {
  const span = ({ value }) => values.range.at(value);
  const steps = (item) => {
    const [start, end] = span(item);
    if (start === undefined) return h("span.faint", "no memory");
    const label = `${number(start)} – ${number(end)}`;
    return hasStepsOfMemory ? link(toMemory({ space: null, t: start }), label) : label;
  };
  const stretch = (item) => {
    const [start, end] = span(item);
    return start !== undefined && bar(end - start + 1, values.steps + 1, start);
  };
  return [
    {
      title: "Live range",
      value: (item) => span(item)[0] ?? -1,
      cell: steps,
      width: 124,
      fits: Infinity,
    },
    { title: "", cell: stretch, width: 1, optional: 3 },
  ];
}

/** The uses of every set that has one of the values. */
function usesCard(module, values, distinct, isDead) {
  const sets = [...distinct, ...range(values.use_rows.length, values.position.length)];
  const uses = sets.flatMap((set) => {
    const own = valuesIn(values, set).filter((value) => distinct.has(value));
    const [rows, operands] = [values.use_rows.at(set), values.use_operands.at(set)];
    return own.length ? rows.map((row, place) => ({ own, row, operand: operands[place] })) : [];
  });
  if (!uses.length) {
    const isPhi = [...distinct].some((value) => values.is_phi[value]);
    const text = isPhi ? NO_USE_OF_PHI : "No instruction uses this value.";
    return !isDead && card("Uses", null, note(text)); // the reason for its death names its readers
  }
  const [name, ...others] = instructionColumns(module, ({ row }) => row);
  const first = positionColumn("Value", ({ own }) => module.placeAt(values.position[own[0]]).text);
  const more = ({ own }) => own.length > 1 && ` or ${counted(own.length - 1, "other")}`;
  const columns = [
    name,
    numberColumn("Operand", ({ operand }) => operand, number),
    ...others,
    { ...first, cell: (use) => [first.cell(use), more(use)] },
  ];
  const aside = `${counted(uses.length, "use")}, through tuples, calls and loops`;
  return card("Uses", aside, table("uses", columns, uses, TABLE_ROWS));
}

function bufferCard(module, values, own, ranges) {
  const buffer = values.buffer[own];
  const members = values.members.at(buffer).map((value) => ({ value }));
  if (members.length === 1) return null;
  const columns = [...ownColumns(module, values, "Value"), ...ranges];
  const content = table("buffer", columns, members, TABLE_ROWS);
  return card(
    `Buffer ${number(buffer)}`,
    `${number(members.length)} values take turns in it`,
    content,
  );
}
