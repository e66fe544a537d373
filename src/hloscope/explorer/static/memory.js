// The Memory view: the chart, and what is alive at the chosen step.

import { Chart } from "./chart.js";
import { range, sections } from "./data.js";
import { h, joined, replace } from "./dom.js";
import { drawFlame } from "./flame.js";
import { bytes, counted, number } from "./format.js";
import { loadModule } from "./module.js";
import { card, chip, choice, link, positionLink, problem, sourceLink } from "./parts.js";
import { currentState, go, numberIn } from "./route.js";
import { bytesColumn, numberColumn, sourceColumn, Table, textColumn } from "./table.js";

const KINDS = ["arguments", "outputs", "constants", "temporaries"];
const GROUPINGS = [
  ["source", "source line"],
  ["scope", "scope"],
];
const SUBSETS = [
  ["all", "all"],
  ["temporary", "temporaries"],
];
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const TABLE_ROWS = 14;

export async function memoryView() {
  const [module, { memory, peak }] = await Promise.all([
    loadModule(),
    sections(["memory", "peak"]),
  ]);
  if (memory.error) return { element: h(".page", card("Memory", null, problem(memory))) };
  const { buffers } = memory;
  const all = range(buffers.name.length);
  // The name of each space that is no part of the peak, such as VMEM or the host's.
  const apart = new Map(
    peak.spaces.filter((each) => !each.is_main).map((each) => [each.memory_space, each.name]),
  );
  const timeOf = (state) => numberIn(state.t, 0, peak.steps - 1, peak.peak_at.time);
  const chart = pickingChart(memory, peak, timeOf);
  const list = new Table(bufferColumns(module, buffers, apart), [], {
    most: TABLE_ROWS,
    at: (buffer) => module.has(buffers.name.at(buffer)) && buffers.name.at(buffer),
  });
  const [moment, flame, tally] = [h(".moment"), h(""), h("span")];

  function show(state) {
    const time = timeOf(state);
    const by = state.by === "scope" ? "scope" : "source";
    const only = state.only === "temporary" ? "temporary" : "all";
    const zoom = zoomOf(state);
    const paths = buffers[`by_${by}`];
    const alive = all
      .filter((each) => buffers.start.at(each) <= time && time <= buffers.end.at(each))
      .filter((each) => only === "all" || buffers.kind.at(each) === only);
    const items = alive
      .filter((each) => !apart.has(buffers.memory_space.at(each)))
      .map((each) => ({ path: paths.at(each), bytes: buffers.bytes.at(each) }));
    const listed = alive.filter((each) => zoom.every((name, n) => paths.at(each)[n] === name));
    const own = all.filter((each) => isFilledBy(buffers.name.at(each), state.at));

    chart.mark("chosen", time);
    chart.shade(own.slice(0, 8).map((each) => [buffers.start.at(each), buffers.end.at(each)]));
    replace(moment, describeMoment(module, memory, peak, time));
    const controls = [
      choice("only", SUBSETS, only),
      "by",
      choice("by", GROUPINGS, by, { zoom: null }),
    ];
    replace(flame, card(`What holds it at step ${number(time)}`, controls, drawFlame(items, zoom)));
    const counts = listed.filter((each) => !apart.has(buffers.memory_space.at(each)));
    const total = counts.reduce((sum, each) => sum + buffers.bytes.at(each), 0);
    replace(
      tally,
      `${counted(counts.length, "buffer")}, ${bytes(total)}`,
      zoom.length > 0 && ` in ${zoom.at(-1)}`,
      listed.length > counts.length && `, and ${listed.length - counts.length} in other spaces`,
    );
    list.items = listed;
    list.select(state.at);
  }

  const mainName = peak.spaces[0].name;
  const element = h(
    ".page",
    h(".title", h("h1", `Peak ${peakText(peak)}`), h("p", splitText(peak))),
    peak.notes.map((text) => h("p.note.problem", text)),
    card(
      `${mainName[0].toUpperCase()}${mainName.slice(1)} over the schedule`,
      peak.basis,
      chart.element,
      moment,
    ),
    flame,
    card("Alive then", tally, list.element),
  );
  return { element, show };
}

export function peakText(peak) {
  return `${peak.may_be_low ? "≳ " : peak.exact ? "" : "≈ "}${bytes(peak.peak_bytes)}`;
}

function splitText(peak) {
  const device = peak.spaces.filter((space) => space.is_main);
  const sums = KINDS.map((kind) => [kind, device.reduce((sum, space) => sum + space[kind], 0)]);
  const parts = [
    sums
      .filter(([, size]) => size)
      .map(([kind, size]) => `${kind} ${bytes(size)}`)
      .join(" + "),
    peak.allocated_bytes && `XLA allocates ${bytes(peak.allocated_bytes)}`,
    peak.capacity,
    ...peak.apart.map(([name, size]) => `${bytes(size)} in ${name}`),
  ];
  return parts.filter(Boolean).join(" · ");
}

function pickingChart(memory, peak, timeOf) {
  const chart = new Chart(memory.device_bytes, peak);
  const { plot } = chart;
  plot.tabIndex = 0;
  plot.addEventListener("click", (event) => go({ t: chart.timeAt(event) }));
  plot.addEventListener("pointerleave", () => chart.mark("hovered"));
  plot.addEventListener("pointermove", (event) => {
    const time = chart.timeAt(event);
    chart.mark("hovered", time, `${bytes(memory.device_bytes[time])} at %${memory.schedule[time]}`);
  });
  plot.addEventListener("keydown", (event) => {
    if (event.key in STEPS && !event.altKey) go({ t: timeOf(currentState()) + STEPS[event.key] });
  });
  return chart;
}

function zoomOf(state) {
  try {
    return JSON.parse(state.zoom).map(String);
  } catch {
    return []; // none, or a damaged address
  }
}

function isFilledBy(name, selection) {
  return name === selection || (name.startsWith(selection) && name[selection?.length] === "{");
}

function describeMoment(module, memory, peak, time) {
  const name = memory.schedule[time];
  const facts = [
    h("b", `Step ${number(time)}`),
    bytes(memory.device_bytes[time]),
    linkIfKnown(module, name),
    module.has(name) && sourceLink(module.source.at(module.rowNamed(name))),
    time === peak.peak_at.time ? "the peak" : link({ t: null }, "back to the peak"),
  ];
  return [
    h("span", joined(facts.filter(Boolean), " · ")),
    h("span.faint", "click the chart, then ← →"),
  ];
}

/** A module with no schedule is measured on a flattened copy, which has names of its own. */
function linkIfKnown(module, text) {
  return module.has(text) ? positionLink(text) : h("span.mono", `%${text}`);
}

function bufferColumns(module, buffers, apart) {
  const of = (field) => (buffer) => buffers[field].at(buffer);
  const kind = (buffer) => [
    buffers.is_donated.at(buffer) ? "donated" : buffers.kind.at(buffer),
    apart.has(buffers.memory_space.at(buffer)) && chip(apart.get(buffers.memory_space.at(buffer))),
  ];
  const shape = (buffer) => buffers.shape.at(buffer).replace(/\{[^}]*\}/g, "");
  const name = (buffer) => linkIfKnown(module, buffers.name.at(buffer));
  const step = (time) => link({ t: time }, number(time));
  const keeper = (buffer) => buffers.kept_by.at(buffer);
  return [
    bytesColumn("Size", of("bytes")),
    { title: "Buffer", value: of("name"), cell: name, width: 1.4 },
    textColumn("Shape", shape, 1, "mono"),
    textColumn("What", of("label"), 1.3),
    { title: "Kind", value: of("kind"), cell: kind, width: apart.size ? 170 : 88 },
    sourceColumn((buffer) => buffers.sources.at(buffer)[0], 0.8),
    numberColumn("From", of("start"), step, 64),
    numberColumn("To", of("end"), step, 64),
    {
      title: "Kept by",
      value: (buffer) => keeper(buffer)?.name ?? "",
      cell: (buffer) => keeper(buffer) && linkIfKnown(module, keeper(buffer).name),
      width: 1.2,
    },
  ];
}
