// The Time view: what a profile measured, and how near that is to what the chip can do.

import {
  figureColumn,
  numberColumn,
  positionColumn,
  recordSourceColumn,
  textColumn,
} from "./columns.js";
import { sections } from "./data.js";
import { h } from "./dom.js";
import { amount, counted, number, percent, seconds } from "./format.js";
import { card, failedView, lead, legend, reveal, stackedBar } from "./parts.js";
import { rooflineCard } from "./roofline.js";
import { Table, table } from "./table.js";
import { groupCards } from "./work.js";

const MEASURES = [["seconds", "time", seconds]];
const MINOR_ROWS = 5;
const TABLE_ROWS = 10;

export async function timeView() {
  const { time, cost } = await sections(["time", "cost"]);
  if (time.error) return failedView("Time", time);
  const rate = (title, field, unit) =>
    figureColumn(
      title,
      (each) => each[field],
      (value) => amount(value, unit),
    );
  const share = (part) => percent(part, time.seconds);
  const figures = [
    numberColumn("Time", (each) => each.seconds, seconds),
    { ...numberColumn("Share", (each) => each.seconds, share, 64), optional: 3 },
    rate("Computes", "flops_per_second", "FLOP/s"),
    { ...rate("Moves", "bytes_per_second", "B/s"), optional: 1 },
  ];
  const { groups, flame, show: showGroups } = groupCards("time", time, figures, MEASURES);
  const columns = [
    positionColumn("Instruction", (each) => each.name, 1.6),
    recordSourceColumn(),
    { ...textColumn("Kind", (each) => each.category, 100), optional: 4 },
    ...figures,
    { ...numberColumn("Runs", (each) => each.runs, number, 60), optional: 2 },
  ];
  const options = { most: TABLE_ROWS, at: (each) => each.name };
  const list = new Table("slowest", columns, time.instructions, options);
  const aside = "measured; a dot's area is its time";
  const unmatched = `Unmatched: ${seconds(time.unmatched_seconds)} is in no instruction`;
  const slowest = card(
    "Slowest instructions",
    counted(time.instructions.length, "instruction"),
    list.element,
  );
  const element = h(
    ".page",
    lead(time),
    timelineCard(time.timeline),
    groups,
    flame,
    rooflineCard(cost, time.instructions, (each) => each.seconds, time.seconds, aside),
    slowest,
    time.unmatched.length > 0 && timesCard("Kernel", unmatched, time.unmatched),
    time.programs.length > 1 && timesCard("Program", "All that ran", time.programs),
  );

  function show(state, changes) {
    showGroups(state);
    list.select(state.at);
    if (changes.view && changes.at) reveal(slowest);
  }

  return { element, show };
}

/** Of collectives and copies, the bar has only what nothing overlaps. */
function timelineCard(timeline) {
  const parts = [
    ["compute", timeline.compute_seconds],
    ["collectives", timeline.exposed_collective_seconds, timeline.collective_seconds],
    ["copies", timeline.exposed_copy_seconds, timeline.copy_seconds],
    ["other", timeline.other_seconds],
    ["idle", timeline.idle_seconds],
  ];
  const names = parts.map(([name, part, whole]) => {
    const overlap = whole ? ` not overlapped, of ${seconds(whole)}` : "";
    const share = percent(part, timeline.seconds);
    return Boolean(part || whole) && `${name} ${seconds(part)} (${share})${overlap}`;
  });
  const content = h(".timeline", stackedBar(parts, timeline.seconds, seconds), legend(names));
  return card("From its first event to its last", seconds(timeline.seconds), content);
}

function timesCard(noun, title, items) {
  const columns = [
    numberColumn("Time", (each) => each.seconds, seconds),
    numberColumn("Count", (each) => each.count, number),
    textColumn(noun, (each) => each.name, 1, "mono"),
  ];
  return card(title, null, table(noun.toLowerCase(), columns, items, MINOR_ROWS));
}
