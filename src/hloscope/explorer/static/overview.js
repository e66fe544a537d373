// The Overview: the summary and the findings. It needs only the small sections.

import { Chart } from "./chart.js";
import { sections } from "./data.js";
import { h } from "./dom.js";
import { atLeast, baseName, bytes, counted, number, percent, spaced } from "./format.js";
import { peakText } from "./memory.js";
import { bar, card, chip, link, note, positionLink, problem, sourceLink, tile } from "./parts.js";
import { go } from "./route.js";
import {
  bytesColumn,
  numberColumn,
  positionColumn,
  sourceColumn,
  table,
  textColumn,
} from "./table.js";

const FIRST_FINDINGS = 3;
const MOST_LINKS = 3;
const MOST_GROUPS = 6;
const TABLE_ROWS = 8;

export async function overviewView() {
  const found = await sections(["summary", "peak", "findings", "copies"]);
  const { summary, peak, findings } = found;
  const element = h(
    ".page",
    title(summary),
    tiles(found),
    findingsCard(findings),
    peak.error ? card("Memory", null, problem(peak)) : memoryCards(peak),
    h(".columns.uneven", largestCard(summary), opcodesCard(summary)),
  );
  return { element };
}

function title(summary) {
  const devices = summary.partitions * summary.replicas;
  return h(
    ".title",
    h("h1", summary.module),
    [summary.platform?.toUpperCase(), devices > 1 && counted(devices, "device")]
      .filter(Boolean)
      .map((text) => chip(text)),
    chip(summary.is_scheduled ? "scheduled" : "not scheduled"),
    summary.file && h("p.mono", summary.file),
  );
}

function tiles({ summary, peak, copies }) {
  const basis = peak.exact ? "XLA's own figure" : "an estimate";
  const output = `${bytes(summary.output_bytes)} of output`;
  const fusions = counted(summary.fusions, "fusion");
  return h(
    ".tiles",
    !peak.error && tile("Peak memory", peakText(peak), basis, { view: "memory" }),
    tile(counted(summary.arguments, "argument"), bytes(summary.argument_bytes), output),
    tile("Instructions", number(summary.instructions), fusions, { view: "code" }),
    tile("Computations", number(summary.computations), counted(summary.loops, "loop"), {
      view: "calls",
    }),
    tile("Collectives", number(summary.collectives), "in the code", { view: "collectives" }),
    !copies.error &&
      tile(
        "Copies",
        number(copies.total.count),
        `${atLeast(copies.total, copies.total.bytes)} in one run`,
        { view: "copies" },
      ),
  );
}

function findingsCard(report) {
  if (report.error) return card("Findings", null, problem(report));
  const { findings, trifles } = report;
  const unlisted = trifles > 0 && `${number(trifles)} too small to list`;
  if (!findings.length) return card("Findings", unlisted, note("Nothing stands out."));
  const rest = findings.slice(FIRST_FINDINGS);
  const more = h("details", h("summary", `${number(rest.length)} more`));
  more.addEventListener("toggle", () => more.append(...rest.map(finding)), { once: true });
  const first = findings.slice(0, FIRST_FINDINGS).map(finding);
  return card("Findings", unlisted, first, rest.length > 0 && more);
}

function finding({ kind, bytes: size, message, sources, advice, positions }) {
  const causes = [
    positions.slice(0, MOST_LINKS).map((name) => positionLink(name)),
    sources.slice(0, MOST_LINKS).map(sourceLink),
  ];
  return h(
    ".finding",
    h("b.number", size ? bytes(size) : ""),
    h("", chip(spaced(kind), "warning")),
    h("", h("p", message), note(advice), h(".causes", causes)),
  );
}

function memoryCards(peak) {
  const chart = new Chart(peak.timeline, peak);
  chart.plot.addEventListener("click", (event) => go({ view: "memory", t: chart.timeAt(event) }));
  const group = ({ name, bytes: size }) =>
    h(
      ".share",
      h("span", { title: name }, groupLink(name)),
      bar(size, peak.peak_bytes),
      h("span.number", bytes(size)),
      h("span.number.faint", percent(size, peak.peak_bytes)),
    );
  const explore = link({ view: "memory" }, "every buffer");
  return h(
    ".columns.uneven",
    card("Memory over the schedule", counted(peak.steps, "step"), chart.element),
    card(
      "What holds the peak",
      explore,
      h(".shares", peak.by_source.slice(0, MOST_GROUPS).map(group)),
    ),
  );
}

function groupLink(name) {
  if (/:\d+$/.test(name)) return link({ view: "search", q: name }, baseName(name));
  const shown = name || "no source line";
  return link({ view: "memory", zoom: name && JSON.stringify([name]) }, shown);
}

function largestCard({ largest }) {
  const columns = [
    bytesColumn("Size", (group) => group.bytes),
    numberColumn("Alike", (group) => group.count, number, 60),
    textColumn("Shape", (group) => group.shape, 1.1, "mono"),
    positionColumn("First", (group) => group.name, 1.4),
    sourceColumn((group) => group.sources[0], 0.8),
  ];
  return card("Largest results", "outside fusions", table(columns, largest, TABLE_ROWS));
}

function opcodesCard({ opcodes }) {
  const counts = Object.entries(opcodes);
  const columns = [
    {
      title: "Opcode",
      value: ([name]) => name,
      cell: ([name]) => link({ view: "search", q: name }, name),
    },
    { title: "", cell: ([, count]) => bar(count, counts[0][1]) },
    numberColumn("Count", ([, count]) => count, number),
  ];
  return card("Opcodes", number(counts.length), table(columns, counts, TABLE_ROWS));
}
