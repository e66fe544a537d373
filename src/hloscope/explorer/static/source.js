// The Source view: the user's files, with each line's share of the reports beside it.

import { bytesColumn, figureColumn, instructionColumns } from "./columns.js";
import { range, sections } from "./data.js";
import { h, replace } from "./dom.js";
import { baseName, bytes, counted, flops, percent, place, seconds } from "./format.js";
import { loadMatcher } from "./matching.js";
import { card, caveats, link, note, reveal, toMemoryOf } from "./parts.js";
import { Table } from "./table.js";

const FILE_ROWS = 4;
const LINE_ROWS = 18;
const LINE_HEIGHT = 21;
const MADE_ROWS = 8;
const WHOLE_TRACE =
  "The measured time is that of the whole trace, which may hold many executions. " +
  "The other figures are those of one.";
const NOT_ASKED = "The page leaves the text out, unless it is made with --source-text.";
const NOT_TRUSTED = "The text is left out: the file was not at hand, or not as it was traced.";
const NOT_USERS = "The text is left out: this is not one of your files.";

export async function sourceView() {
  const [{ module, matcher }, found] = await Promise.all([
    loadMatcher(),
    sections(["peak", "cost", "time", "files"]),
  ]);
  const measures = measuresOf(found);
  const files = filesOf(module, measures);
  const texts = found.files && new Map(found.files.text);
  const fileList = new Table("files", fileColumns(measures), [...files.values()], {
    most: FILE_ROWS,
    key: "line",
    at: (file) => file.heaviest,
  });
  const lineList = new Table("lines", lineColumns(measures), [], {
    most: LINE_ROWS,
    rowHeight: LINE_HEIGHT,
    key: "line",
    at: place,
  });
  const columns = [
    ...instructionColumns(module),
    bytesColumn("Size", (row) => module.shapeOf(row).bytes),
  ];
  const made = new Table("made", columns, [], { most: MADE_ROWS, at: (row) => module.name[row] });
  const [fileName, remark, lineName, count] = range(4).map(() => h("span"));
  const linesCard = card(fileName, remark, lineList.element);
  let shown;

  function show(state, changes) {
    const chosen = lineIn(state.line) ?? lineIn(files.values().next().value.heaviest);
    const file = files.get(chosen.file);
    const text = texts?.get(chosen.file) ?? [];
    const lines = linesOf(file, chosen, text);
    const key = `${chosen.file}\n${lines.map(({ line }) => line)}`;
    if (key !== shown) lineList.items = lines;
    shown = key;
    const reason = texts ? (texts.has(chosen.file) ? NOT_TRUSTED : NOT_USERS) : NOT_ASKED;
    replace(fileName, chosen.file);
    replace(remark, !text.length && reason);
    fileList.select(file?.heaviest);
    lineList.select(place(chosen));

    const rows = matcher.rowsOfLine(chosen);
    replace(lineName, `Made by ${baseName(place(chosen))}`);
    replace(count, `${counted(rows.length, "instruction")}, on that line or in what it calls`);
    made.items = rows;
    made.select(state.at);
    if (changes.view && changes.line) reveal(linesCard);
  }

  if (!files.size) {
    return { element: h(".page", card("Source", null, note("The module has no source lines."))) };
  }
  const digests = [found.peak, found.cost, found.time].map((each) => each?.digest).filter(Boolean);
  const element = h(
    ".page",
    h(
      ".title",
      h("h1", counted(files.size, "source file")),
      digests.map(({ headline }) => h("p", headline)),
    ),
    caveats(...digests, {
      caveats: [...(found.time?.digest ? [WHOLE_TRACE] : []), ...unplaced(measures)],
    }),
    files.size > 1 && h("section.card", fileList.element),
    linesCard,
    card(lineName, count, made.element),
  );
  return { element, show, keys: lineList.keys };
}

/** The figures that a line can have, each a `field` of one report's `by_source`. */
function measuresOf({ peak, cost, time }) {
  const measure = (title, report, field, format) => {
    const groups = report?.by_source ?? [];
    const total = groups.reduce((sum, group) => sum + group[field], 0);
    return total > 0 && { title, groups, field, format, total, isMemory: report === peak };
  };
  return [
    measure("Time in trace", time, "seconds", seconds),
    measure("At the peak", peak, "bytes", bytes),
    measure("FLOPs", cost, "flops", flops),
    measure("Bytes moved", cost, "bytes_accessed", bytes),
    measure("Least time", cost, "least_seconds", seconds),
  ].filter(Boolean);
}

/** A sentence on what belongs to no line, since the columns then add up to less than the totals. */
function unplaced(measures) {
  const parts = measures.flatMap(({ title, groups, field, total }) => {
    const rest = groups.reduce((sum, group) => sum + (group.sources[0] ? 0 : group[field]), 0);
    return rest > total / 100 ? [`${percent(rest, total)} of “${title}”`] : [];
  });
  return parts.length ? [`In arguments, or on no line: ${parts.join(", ")}.`] : [];
}

/** The files by name, heaviest first. Each has `figures`, and `lines` with their own by number. */
function filesOf(module, measures) {
  const files = new Map();
  const zeros = () => measures.map(() => 0);
  const entered = ({ file, line, function: name }) => {
    if (!files.has(file)) files.set(file, { file, figures: zeros(), lines: new Map() });
    const { lines } = files.get(file);
    if (!lines.has(line)) lines.set(line, { file, line, function: name, figures: zeros() });
    return [files.get(file), lines.get(line)];
  };
  module.source.distinct.filter(Boolean).forEach(entered);
  for (const [n, { groups, field }] of measures.entries()) {
    for (const group of groups.filter((each) => each.sources.length)) {
      for (const each of entered(group.sources[0])) each.figures[n] += group[field];
    }
  }
  const weight = ({ figures }) =>
    figures.reduce((sum, part, n) => sum + part / measures[n].total, 0);
  const heaviestFirst = (items) => [...items].sort((a, b) => weight(b) - weight(a));
  for (const file of files.values()) file.heaviest = place(heaviestFirst(file.lines.values())[0]);
  return new Map(heaviestFirst(files.values()).map((each) => [each.file, each]));
}

function lineIn(text = "") {
  const [, file, line] = /^(.*):(-?\d{1,12})$/s.exec(text) ?? [];
  return line === undefined ? null : { file, line: Number(line) };
}

/** Every line that has text or instructions, and the `chosen` one, in order. */
function linesOf(file, chosen, text) {
  const numbers = new Set([
    ...range(text.length + 1, 1),
    ...(file?.lines.keys() ?? []),
    chosen.line,
  ]);
  return [...numbers]
    .sort((a, b) => a - b)
    .map((line) => ({
      ...chosen,
      figures: [],
      ...file?.lines.get(line),
      line,
      text: text[line - 1],
    }));
}

function figureColumns(measures, wrap = (text) => text) {
  return measures.map((measure, n) => {
    const shaded = (value, item) => {
      const style = { backgroundSize: `${(100 * value) / measure.total}% 100%` };
      return h("span.heat", { style }, wrap(measure.format(value), item, measure));
    };
    return figureColumn(measure.title, (item) => item.figures[n], shaded, 84);
  });
}

function fileColumns(measures) {
  const name = ({ file }) =>
    h("span", { title: file }, h("b", baseName(file)), h("span.faint", ` ${file}`));
  return [{ title: "File", value: ({ file }) => file, cell: name }, ...figureColumns(measures)];
}

function lineColumns(measures) {
  const linked = (text, line, { isMemory }) =>
    isMemory ? link(toMemoryOf(place(line)), text) : text;
  const code = (line) =>
    line.text ?? (Boolean(line.function) && h("span.faint", `in ${line.function}`));
  return [
    ...figureColumns(measures, linked),
    {
      title: "Line",
      value: ({ line }) => line,
      cell: ({ line }) => String(line),
      isNumber: true,
      width: 56,
      look: "faint",
    },
    { title: "", cell: code, look: "python", fits: Infinity },
  ];
}
