// The cards that show the memory report's own fields: spaces, savings, padding and the like.

import {
  bytesColumn,
  figureColumn,
  positionColumn,
  recordSourceColumn,
  shapeColumn,
  textColumn,
} from "./columns.js";
import { h } from "./dom.js";
import { bareShape, bytes, capacityText, counted, spaced } from "./format.js";
import { advice, card, chip, legend, note, stackedBar } from "./parts.js";
import { leadsTo } from "./route.js";
import { table } from "./table.js";

const KINDS = ["arguments", "outputs", "constants", "temporaries"];
const TABLE_ROWS = 6;

/** The words that the report's headline puts before its figure. */
export function peakHedge(peak) {
  return peak.may_be_low ? "perhaps far more than" : peak.exact ? "" : "about";
}

/** The spaces that can be shown, each with its `key` in the address. Main memory is the first. */
export function spacesOf(peak) {
  const main = peak.spaces.filter((space) => space.is_main);
  const sum = (field) => main.reduce((total, space) => total + space[field], 0);
  const sums = Object.fromEntries(["bytes", ...KINDS].map((field) => [field, sum(field)]));
  const others = peak.spaces.filter((space) => !space.is_main);
  return [
    { ...main[0], ...sums, key: "main", numbers: main.map((space) => space.memory_space) },
    ...others.map((each) => ({
      ...each,
      key: String(each.memory_space),
      numbers: [each.memory_space],
    })),
  ];
}

/** A bar for each space, all to one scale, and the capacity if that is known. */
export function spacesCard(peak, spaces, chosen) {
  const capacity = peak.capacity_bytes;
  const whole = Math.max(1, capacity, peak.allocated_bytes, ...spaces.map((each) => each.bytes));
  const across = (size) => ({ left: `${(100 * size) / whole}%` });
  const row = (space) => {
    const parts = KINDS.map((kind) => [kind, space[kind]]);
    const hasCapacity = space.is_main && capacity !== null;
    const remark = hasCapacity ? `of ${capacityText(capacity)}` : "capacity unknown";
    const attributes = {
      ...leadsTo({ space: space.key, t: null, zoom: null }),
      "aria-current": space === chosen && "true",
    };
    return h(
      "a.space",
      attributes,
      h("span", space.name),
      h(
        "span.gauge",
        { class: hasCapacity && "bounded" },
        stackedBar(parts, whole, bytes),
        hasCapacity && h("span.limit", { style: across(capacity), title: "The capacity" }),
      ),
      h("b.number", bytes(space.bytes)),
      h("span.faint", space.is_main ? remark : "at its own peak"),
    );
  };
  const used = KINDS.map((kind) => spaces.some((space) => space[kind]) && kind);
  return card("By memory space", legend(used), spaces.map(row));
}

/** `linkTo` is as for `advice`. */
export function savingsCard(peak, linkTo) {
  const saving = (each) => {
    const left = `for a peak of ${bytes(peak.peak_bytes - each.bytes)}`;
    const kind = [chip(spaced(each.kind), "good"), note(left)];
    return advice(`≈ ${bytes(each.bytes)}`, kind, h("p", each.message), each, linkTo);
  };
  const aside = "each is a prediction, for that change alone";
  return peak.savings.length > 0 && card("Savings", aside, peak.savings.map(saving));
}

/** What only some reports have. `linkTo` makes the link to a position. */
export function extraCards(peak, spaces, linkTo) {
  const size = bytesColumn("Size", (each) => each.bytes);
  const name = (title) => positionColumn(title, (each) => each.name, 1.3, linkTo);
  const spaceOf = (each) => spaces.find((space) => space.numbers.includes(each.memory_space)).name;
  const listed = (key, title, aside, items, columns) => {
    const content = () => table(key, [size, ...columns, recordSourceColumn()], items, TABLE_ROWS);
    return items.length > 0 && card(title, aside, content());
  };
  const kernels = peak.scoped_vmem.filter((each) => each.bytes);
  return [
    listed("padding", "Heavy tile padding", counted(peak.padding.length, "buffer"), peak.padding, [
      bytesColumn("Data", (each) => each.data_bytes),
      name("Buffer"),
      { ...shapeColumn((each) => each.shape, 1.6), optional: 1 },
      { ...textColumn("Padding", paddingText, 2), fits: 400 },
      { ...textColumn("In", spaceOf, 0.5), optional: 2 },
    ]),
    listed("remat", "Rematerialized by XLA", "to save memory", peak.rematerialized, [
      name("Array"),
      shapeColumn((each) => bareShape(each.shape)),
      textColumn("How", (each) => each.kind, 120),
    ]),
    listed("scoped", "Scoped VMEM", "in which a kernel works while it runs", kernels, [
      figureColumn("Limit", (each) => each.limit_bytes, bytes),
      name("Kernel"),
    ]),
  ];
}

function paddingText({ factor, dimensions, element_bits: bits }) {
  const rounded = dimensions.map(
    (d) => `dimension ${d.dimension} from ${d.size} to ${d.padded_to}`,
  );
  return [`${factor}x`, ...rounded, bits && `each element to ${bits} bits`]
    .filter(Boolean)
    .join(", ");
}
