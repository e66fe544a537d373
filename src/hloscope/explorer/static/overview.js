// The Overview: the summary and the findings. It needs only the small sections.

import { Chart } from "./chart.js";
import {
  bytesColumn,
  numberColumn,
  positionColumn,
  recordSourceColumn,
  shapeColumn,
} from "./columns.js";
import { sections } from "./data.js";
import { h } from "./dom.js";
import {
  bytes,
  capitalized,
  counted,
  flops,
  groupName,
  number,
  percent,
  seconds,
  spaced,
} from "./format.js";
import {
  advice,
  bar,
  card,
  caveats,
  chip,
  link,
  note,
  problem,
  tile,
  toMemory,
  toMemoryOf,
} from "./parts.js";
import { peakHedge, savingsCard } from "./peak.js";
import { go } from "./route.js";
import { table } from "./table.js";
import { costHedge } from "./work.js";

const FIRST_FINDINGS = 3;
const MOST_GROUPS = 6;
const TABLE_ROWS = 8;
const SECTIONS = ["summary", "peak", "findings", "copies", "collectives", "cost", "time"];

export async function overviewView() {
  const found = await sections(SECTIONS);
  const { summary, peak, findings, copies } = found;
  const element = h(
    ".page",
    title(summary),
    caveats(...[summary, findings, copies, peak].map((each) => each.digest)),
    h(".tiles", answerTiles(found), countTiles(found)),
    findingsCard(findings),
    peak.error ? card("Memory", null, problem(peak)) : [savingsCard(peak), memoryCards(peak)],
    h(".columns.uneven", largestCard(summary), opcodesCard(summary)),
  );
  return { element };
}

function title(summary) {
  const devices = summary.partitions * summary.replicas;
  const traits = [
    summary.platform?.toUpperCase(),
    devices > 1 && counted(devices, "device"),
    summary.stage,
    summary.is_scheduled ? "scheduled" : "not scheduled",
  ];
  const [, signature] = summary.digest.facts;
  return h(
    ".title",
    h("h1", summary.module),
    traits.filter(Boolean).map((text) => chip(text)),
    h("p", capitalized(signature)),
    summary.file && h("p.mono", summary.file),
  );
}

function answerTiles({ peak, cost, time }) {
  return [
    !peak.error &&
      tile({
        label: "Peak memory",
        hedge: peakHedge(peak),
        value: bytes(peak.peak_bytes),
        detail: peak.basis.split(/,| and /)[0],
        changes: toMemory(),
      }),
    !cost.error &&
      tile({
        label: "Arithmetic",
        hedge: costHedge(cost),
        value: flops(cost.flops),
        detail: cost.is_partitioned ? "per device and execution" : "not partitioned yet",
        changes: { view: "cost" },
      }),
    time?.digest &&
      tile({
        label: "Measured time",
        value: seconds(time.seconds),
        detail: "over the whole trace",
        changes: { view: "time" },
      }),
  ];
}

function countTiles({ summary, copies, collectives }) {
  const count = (label, value, detail, view) =>
    tile({ label, value: number(value), detail, changes: { view } });
  const hedge = copies.total?.unknown_runs ? "at least " : "";
  const detail = (isDone, stage, text) =>
    summary.partial ? "in what is there" : isDone ? text : `so far: not ${stage} yet`;
  const sent = detail(collectives.is_partitioned, "partitioned", "in the code");
  const copied = () =>
    detail(copies.is_optimized, "compiled", `${hedge}${bytes(copies.total.bytes)} in one run`);
  return [
    count("Instructions", summary.instructions, counted(summary.fusions, "fusion"), "code"),
    count("Computations", summary.computations, counted(summary.loops, "loop"), "calls"),
    !collectives.error && count("Collectives", summary.collectives, sent, "collectives"),
    !copies.error && count("Copies", copies.total.count, copied(), "copies"),
  ];
}

function findingsCard(report) {
  if (report.error) return card("Findings", null, problem(report));
  const { findings, trifles, digest } = report;
  const unlisted = trifles > 0 && `${number(trifles)} too small to list`;
  const isPlain = report.ok && findings.length > 0;
  const verdict = !isPlain && [digest.headline, ...digest.facts].map((text) => note(text));
  const rest = findings.slice(FIRST_FINDINGS);
  const more = h("details", h("summary", `${number(rest.length)} more`));
  more.addEventListener("toggle", () => more.append(...rest.map(finding)), { once: true });
  const first = findings.slice(0, FIRST_FINDINGS).map(finding);
  return card("Findings", unlisted, verdict, first, rest.length > 0 && more);
}

function finding(found) {
  const saving = found.saving_bytes;
  const kind = [
    chip(spaced(found.kind), "warning"),
    saving !== null && note(`saves ${saving ? bytes(saving) : "nothing"} at the peak`),
  ];
  const content = [h("p", found.message), note(found.advice)];
  return advice(found.bytes ? bytes(found.bytes) : "", kind, content, found);
}

function memoryCards(peak) {
  const chart = new Chart(peak.timeline, {
    steps: peak.steps,
    peakTime: peak.peak_at.time,
    hedge: peakHedge(peak),
    capacity: peak.capacity_bytes,
    toPeak: toMemory(),
  });
  chart.onPick((time) => go(toMemory({ t: time })));
  const group = ({ name, bytes: size }) =>
    h(
      ".share",
      h("span", { title: name }, link(toMemoryOf(name), groupName(name, "source"))),
      bar(size, peak.peak_bytes),
      h("span.number", bytes(size)),
      h("span.number.faint", percent(size, peak.peak_bytes)),
    );
  return h(
    ".columns.uneven",
    card("Memory over the schedule", peak.basis, chart.element),
    card(
      "What holds the peak",
      link(toMemory(), "every buffer"),
      h(".shares", peak.by_source.slice(0, MOST_GROUPS).map(group)),
    ),
  );
}

function largestCard({ largest }) {
  const columns = [
    bytesColumn("Size", (group) => group.bytes),
    { ...numberColumn("Alike", (group) => group.count, number, 60), optional: 1 },
    shapeColumn((group) => group.shape, 1.1),
    positionColumn("First", (group) => group.name, 1.4),
    recordSourceColumn(0.8),
  ];
  return card("Largest results", "outside fusions", table("largest", columns, largest, TABLE_ROWS));
}

function opcodesCard({ opcodes }) {
  const counts = Object.entries(opcodes);
  const columns = [
    {
      title: "Opcode",
      value: ([name]) => name,
      cell: ([name]) => link({ view: "search", q: name }, name),
      fits: Infinity,
    },
    { title: "", cell: ([, count]) => bar(count, counts[0][1]) },
    numberColumn("Count", ([, count]) => count, number),
  ];
  return card("Opcodes", number(counts.length), table("opcodes", columns, counts, TABLE_ROWS));
}
