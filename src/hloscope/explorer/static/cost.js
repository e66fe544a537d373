// The Cost view: the arithmetic and the bytes of one execution, and the least time that they need.

import {
  bytesColumn,
  figureColumn,
  numberColumn,
  positionColumn,
  recordSourceColumn,
  textColumn,
} from "./columns.js";
import { sections } from "./data.js";
import { h } from "./dom.js";
import { bytes, counted, flops, number, percent, seconds } from "./format.js";
import { card, failedView, lead } from "./parts.js";
import { rooflineCard } from "./roofline.js";
import { Table, table } from "./table.js";
import { groupCards } from "./work.js";

const CAVEAT_ROWS = 4;
const TABLE_ROWS = 10;

export async function costView() {
  const { cost } = await sections(["cost"]);
  if (cost.error) return failedView("Cost", cost);
  const figures = figureColumns(cost);
  const measures = [
    ...(cost.chip ? [["least_seconds", "least time", seconds]] : []),
    ["flops", "FLOPs", flops],
    ["bytes_accessed", "bytes", bytes],
  ];
  const backward = (part, group) => percent(part, group.flops);
  const groupFigures = [
    ...figures,
    { ...figureColumn("Backward", (g) => g.backward_flops, backward), optional: 4 },
  ];
  const { groups, flame, show: showGroups } = groupCards("cost", cost, groupFigures, measures);
  const columns = [
    positionColumn("Instruction", (each) => each.name, 1.6),
    recordSourceColumn(),
    ...figures,
    {
      ...numberColumn(
        "Counted",
        (each) => each.runs,
        (runs) => `${number(runs)} ×`,
        80,
      ),
      optional: 4,
    },
  ];
  const options = { most: TABLE_ROWS, at: (each) => each.name };
  const list = new Table("costliest", columns, cost.instructions, options);
  const leastTime = (each) => each.least_seconds;
  const aside = "where each instruction would be at best; nothing is measured";
  const element = h(
    ".page",
    lead(cost),
    caveatsCard("uncounted", "Not counted, so the figures are a lower bound", cost.uncounted),
    groups,
    flame,
    rooflineCard(cost, cost.instructions, leastTime, cost.least_seconds, aside),
    card("Costliest instructions", `the first ${number(cost.instructions.length)}`, list.element),
    caveatsCard("estimated", "Estimated", cost.estimated),
  );

  function show(state) {
    showGroups(state);
    list.select(state.at);
  }

  return { element, show };
}

function figureColumns(cost) {
  const times = [
    figureColumn("Least time", (each) => each.least_seconds, seconds),
    { ...textColumn("Bound by", (each) => each.bound ?? "", 92), optional: 2 },
  ];
  const share = (part) => percent(part, cost.flops);
  return [
    ...(cost.chip ? times : []),
    numberColumn("FLOPs", (each) => each.flops, flops, 104),
    { ...numberColumn("Share", (each) => each.flops, share, 64), optional: 3 },
    bytesColumn("Bytes", (each) => each.bytes_accessed),
  ];
}

function caveatsCard(name, title, items) {
  if (!items.length) return null;
  const columns = [
    positionColumn("Instruction", (each) => each.name),
    recordSourceColumn(),
    { ...textColumn("It is", (each) => each.reason, 4), fits: Infinity },
  ];
  return card(
    title,
    counted(items.length, "instruction"),
    table(name, columns, items, CAVEAT_ROWS),
  );
}
