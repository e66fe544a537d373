// The Memory view: one memory space over the schedule, and what it holds at the chosen step.

import { Chart } from "./chart.js";
import {
  bytesColumn,
  numberColumn,
  positionColumn,
  shapeColumn,
  sourceColumn,
  textColumn,
} from "./columns.js";
import { range, sections } from "./data.js";
import { h, joined, replace } from "./dom.js";
import { drawFlame, treeOfPaths, zoomIn } from "./flame.js";
import { bareShape, bytes, capitalized, counted, groupName, number } from "./format.js";
import { plainKey } from "./keys.js";
import { loadModule } from "./module.js";
import {
  card,
  choice,
  failedView,
  lead,
  link,
  positionLink,
  scrollToTop,
  sourceLink,
} from "./parts.js";
import { extraCards, peakHedge, savingsCard, spacesCard, spacesOf } from "./peak.js";
import { currentState, go, nudge, numberIn, optionIn } from "./route.js";
import { Table } from "./table.js";
import { aliasesOf } from "./values.js";

const GROUPINGS = ["source", "function", "stack", "scope"].map((each) => [each, each]);
const SUBSETS = [
  ["all", "all"],
  ["temporary", "temporaries"],
];
const STEPS = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
]);
const MOST_SHADED = 8;
const TABLE_ROWS = 14;

export async function memoryView() {
  const [module, { memory, peak, values }] = await Promise.all([
    loadModule(),
    sections(["memory", "peak", "values"]),
  ]);
  if (memory.error) return failedView("Memory", memory);
  const { buffers } = memory;
  const all = range(buffers.name.length);
  const spaces = spacesOf(peak).map((space) => withUsage(space, memory, peak));
  // A module with no schedule is measured on a flattened copy, which has names of its own.
  const linkTo = (text) => (module.has(text) ? positionLink(text) : h("span.mono", `%${text}`));
  const list = new Table("buffers", bufferColumns(buffers, linkTo), [], {
    most: TABLE_ROWS,
    at: (buffer) => module.has(buffers.name.at(buffer)) && buffers.name.at(buffer),
  });
  const [gauges, title, plot, moment, flame, tally] = ["", "span", "", ".moment", "", "span"].map(
    (selector) => h(selector),
  );
  const chartCard = card(title, "click the chart, then ← →", plot, moment);

  function show(state, changes) {
    const aliases = aliasesOf(module, values, module.find(state.at));
    const isOwn = (name) => aliases.has(name) || isFilledBy(name, state.at);
    const own = all.filter((each) => isOwn(buffers.name.at(each)));
    const space = chosenSpace(
      spaces,
      state,
      own.map((each) => buffers.memory_space.at(each)),
    );
    const isInSpace = (each) => space.numbers.includes(buffers.memory_space.at(each));
    const time = timeIn(space, state);
    const [by, only] = [optionIn(state.by, GROUPINGS), optionIn(state.only, SUBSETS)];
    const [zoom, paths] = [zoomIn(state.zoom), buffers[`by_${by}`]];
    const alive = all
      .filter((each) => buffers.start.at(each) <= time && time <= buffers.end.at(each))
      .filter((each) => isInSpace(each) && (only === "all" || buffers.kind.at(each) === only));
    const listed = alive.filter((each) => zoom.every((name, n) => paths.at(each)[n] === name));

    replace(gauges, spacesCard(peak, spaces, space));
    replace(title, `${capitalized(space.name)} over the schedule`);
    if (!plot.contains(space.chart.element)) replace(plot, space.chart.element);
    const stretch = (each) => [buffers.start.at(each), buffers.end.at(each)];
    space.chart.shade(own.filter(isInSpace).slice(0, MOST_SHADED).map(stretch));
    space.chart.mark("chosen", time);
    replace(moment, describeMoment(module, memory.schedule[time], space, time, linkTo));

    const controls = [
      choice("only", SUBSETS, only),
      "by",
      choice("by", GROUPINGS, by, { zoom: null }),
    ];
    const tree = treeOfPaths(alive.map((each) => [paths.at(each), buffers.bytes.at(each)]));
    const picture = drawFlame(tree, zoom, { key: "zoom", by, format: bytes, noun: "buffer" });
    replace(flame, card(`What holds it at step ${number(time)}`, controls, picture));

    const total = listed.reduce((sum, each) => sum + buffers.bytes.at(each), 0);
    const within = zoom.length > 0 && ` in ${groupName(zoom.at(-1), by)}`;
    replace(tally, `${counted(listed.length, "buffer")}, ${bytes(total)}`, within);
    list.items = listed;
    const names = listed.map((each) => buffers.name.at(each));
    list.select(names.includes(state.at) ? state.at : names.find(isOwn));
    // A link from elsewhere promised a step or a group, which may lie below the savings.
    if (changes.view && (changes.zoom || (changes.t ?? null) !== null)) scrollToTop(chartCard);
  }

  const element = h(
    ".page",
    lead(peak),
    gauges,
    savingsCard(peak, linkTo),
    chartCard,
    flame,
    card("Alive then", tally, list.element),
    extraCards(peak, spaces, linkTo),
  );
  return { element, show };
}

/** The space that the address names, or else that of the selection, or else main memory. */
function chosenSpace(spaces, state, numbersOfSelection) {
  const holds = (space) => numbersOfSelection.some((each) => space.numbers.includes(each));
  return spaces.find((space) => space.key === state.space) ?? spaces.find(holds) ?? spaces[0];
}

function timeIn(space, state) {
  return numberIn(state.t, 0, space.levels.length - 1, space.peakTime);
}

/** Adds a space's bytes at each step, and a chart of them on which a step can be picked. */
function withUsage(space, memory, peak) {
  const usage = memory.usages.find((each) => String(each.space ?? "main") === space.key);
  const { levels, peak_time: peakTime } = usage;
  const chart = new Chart(levels, {
    steps: levels.length,
    peakTime,
    hedge: space.is_main ? peakHedge(peak) : peakHedge({ exact: peak.exact }),
    capacity: space.is_main ? peak.capacity_bytes : null,
    toPeak: { space: space.key, t: null },
  });
  const whole = { ...space, levels, peakTime, chart };
  const { plot } = chart;
  plot.tabIndex = 0;
  chart.onPick((time) => go({ space: space.key, t: time }));
  plot.addEventListener("pointerleave", () => chart.mark("hovered"));
  plot.addEventListener("pointermove", (event) => {
    const time = chart.timeAt(event);
    chart.mark("hovered", time, `${bytes(levels[time])} at %${memory.schedule[time]}`);
  });
  plot.addEventListener("keydown", (event) => {
    const step = STEPS.get(plainKey(event));
    if (!step) return;
    event.preventDefault();
    const time = timeIn(whole, currentState()) + step;
    nudge({ space: space.key, t: Math.max(0, Math.min(levels.length - 1, time)) });
  });
  return whole;
}

function isFilledBy(name, selection) {
  return name === selection || (name.startsWith(selection) && name[selection?.length] === "{");
}

function describeMoment(module, name, space, time, linkTo) {
  const facts = [
    h("b", `Step ${number(time)}`),
    bytes(space.levels[time]),
    linkTo(name),
    module.has(name) && sourceLink(module.source.at(module.rowNamed(name))),
    time === space.peakTime ? "the peak" : link({ t: null }, "back to the peak"),
  ];
  return joined(facts.filter(Boolean), " · ");
}

function bufferColumns(buffers, linkTo) {
  const of = (field) => (buffer) => buffers[field].at(buffer);
  const kind = (buffer) => (buffers.is_donated.at(buffer) ? "donated" : buffers.kind.at(buffer));
  const step = (time) => link({ t: time }, number(time));
  return [
    bytesColumn("Size", of("bytes")),
    positionColumn("Buffer", of("name"), 1.2, linkTo),
    { ...shapeColumn((buffer) => bareShape(buffers.shape.at(buffer)), 1.2), optional: 1 },
    textColumn("What", of("label"), 1.4),
    { ...textColumn("Kind", kind, 88), optional: 2 },
    sourceColumn((buffer) => buffers.sources.at(buffer)[0], 0.8, of("is_source_inferred")),
    { ...numberColumn("From", of("start"), step, 60), optional: 3 },
    { ...numberColumn("To", of("end"), step, 48), optional: 3 },
    {
      ...positionColumn("Kept by", (buffer) => buffers.kept_by.at(buffer)?.name, 1, linkTo),
      optional: 4,
    },
  ];
}
