// The Collectives and Copies views: data on the move, as sortable tables.

import { sections } from "./data.js";
import { h, replace } from "./dom.js";
import { atLeast, counted, number, runs, spaced } from "./format.js";
import { card, note, positionLink, problem, sourceLink, tile } from "./parts.js";
import {
  bytesColumn,
  numberColumn,
  positionColumn,
  sourceColumn,
  Table,
  textColumn,
} from "./table.js";

export async function collectivesView() {
  const { collectives: report } = await sections(["collectives"]);
  if (report.error) return { element: h(".page", card("Collectives", null, problem(report))) };
  const kinds = Object.entries(report.totals).map(([kind, total]) => {
    const size = atLeast(total, Math.max(total.bytes_in, total.bytes_out));
    return tile(kind, size, `${number(total.count)} in the code, ${counted(total.runs, "run")}`);
  });
  const columns = [
    positionColumn("Collective", (each) => each.name, 1.5),
    textColumn("Kind", (each) => each.kind, 140),
    bytesColumn("In", (each) => each.bytes_in),
    bytesColumn("Out", (each) => each.bytes_out),
    numberColumn("Runs", (each) => each.runs, runs),
    bytesColumn("In all", (each) => Math.max(each.bytes_in, each.bytes_out) * (each.runs ?? 1)),
    numberColumn("Overlaps", (each) => each.between_count, number, 84),
    textColumn("Groups", (each) => each.groups, 1.4, "mono"),
    sourceColumn((each) => each.sources[0], 0.9),
  ];
  const warning =
    "The module is not partitioned yet, so the collectives that XLA will add are missing.";
  const top = [
    h(
      ".title",
      h("h1", counted(report.total.count, "collective")),
      h("p", "Sizes are for one device."),
    ),
    !report.is_partitioned && h("p.note.problem", warning),
    kinds.length > 0 && h(".tiles", kinds),
  ];
  return listing(top, columns, report.collectives, "Nothing is sent between devices.");
}

export async function copiesView() {
  const { copies: report } = await sections(["copies"]);
  if (report.error) return { element: h(".page", card("Copies", null, problem(report))) };
  const causes = Object.entries(report.totals).map(([cause, total]) =>
    tile(spaced(cause), atLeast(total, total.bytes), counted(total.count, "copy", "copies")),
  );
  const moved = report.prefetch_total;
  const moves = counted(moved.count, "prefetch or eviction", "prefetches and evictions");
  const columns = [
    positionColumn("Copy", (each) => each.name, 1.2),
    textColumn("Shape", (each) => each.shape, 1.2, "mono"),
    bytesColumn("Size", (each) => each.bytes),
    numberColumn("Runs", (each) => each.runs, runs),
    bytesColumn("In all", (each) => each.total_bytes),
    textColumn("Cause", (each) => spaced(each.cause), 150),
    positionColumn("Of", (each) => each.original),
    sourceColumn((each) => each.sources[0], 0.8),
  ];
  const title = h("h1", counted(report.total.count, "copy", "copies"));
  const explanation = h("");
  const top = [
    h(".title", title, h("p", `${atLeast(report.total, report.total.bytes)} in one run`)),
    !report.is_optimized &&
      h("p.note.problem", "XLA adds most copies late, so this unoptimized module lacks them."),
    moved.count > 0 &&
      note(
        `Apart from that, the compiler moves ${atLeast(moved, moved.bytes)} between HBM and the ` +
          `chip, in ${moves}. The table has them last.`,
      ),
    causes.length > 0 && h(".tiles", causes),
    explanation,
  ];
  const listed = [...report.copies, ...report.prefetches];
  const { element, show } = listing(top, columns, listed, "Nothing is copied.");
  const showExplained = (state) => {
    show(state);
    const chosen = listed.find((each) => each.name === state.at) ?? listed[0];
    replace(explanation, explain(chosen));
  };
  return { element, show: show && showExplained };
}

function explain({ name, reason, advice, reader, writer }) {
  const access = (role, each) =>
    each && [role, positionLink(each.name), sourceLink(each.sources[0])];
  const involved = [access("read by", reader), access("written by", writer)];
  return card(`Why %${name} is there`, involved, h("p.note.reason", reason), note(advice));
}

function listing(top, columns, items, otherwise) {
  if (!items.length) return { element: h(".page", top, h("section.card", note(otherwise))) };
  const list = new Table(columns, items, { at: (each) => each.name });
  const element = h(".page.fills", top, h("section.card", list.element));
  return { element, show: ({ at }) => list.select(at) };
}
