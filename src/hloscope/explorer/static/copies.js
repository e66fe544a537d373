// The Copies view: what is copied, and why.

import {
  bytesColumn,
  positionColumn,
  recordSourceColumn,
  runsColumns,
  shapeColumn,
  textColumn,
} from "./columns.js";
import { sections } from "./data.js";
import { h } from "./dom.js";
import { bytes, counted, spaced } from "./format.js";
import { listing } from "./listing.js";
import { card, chip, failedView, lead, note, positionLink, sourceLink, tile } from "./parts.js";

export async function copiesView() {
  const { copies: report } = await sections(["copies"]);
  if (report.error) return failedView("Copies", report);
  const causes = Object.entries(report.totals).map(([cause, total]) =>
    tile({
      label: spaced(cause),
      hedge: total.unknown_runs > 0 && "at least",
      value: bytes(total.bytes),
      detail: counted(total.count, "copy", "copies"),
    }),
  );
  const columns = [
    positionColumn("Copy", (each) => each.name, 1.2),
    { ...shapeColumn((each) => each.shape, 1.6), optional: 2 },
    { ...bytesColumn("Size", (each) => each.bytes), optional: 1 },
    ...runsColumns(),
    textColumn("Cause", (each) => spaced(each.cause), 0.8),
    { ...positionColumn("Of", (each) => each.original), optional: 3 },
    recordSourceColumn(0.8),
  ];
  const top = [lead(report), causes.length > 0 && h(".tiles", causes)];
  return listing("copies", top, columns, allCopies(report), copyCard);
}

/** The copy that a position stands for, if any. */
export function copyAt(report, position) {
  return report.error ? undefined : allCopies(report)[report.at[position]];
}

export function copyCard({ name, cause, reason, advice, reader, writer }) {
  const access = (role, each) =>
    each && [role, positionLink(each.name), sourceLink(each.sources[0])];
  return card(
    [`Why %${name} is there `, chip(spaced(cause))],
    [access("read by", reader), access("written by", writer)],
    h("p.note.reason", reason),
    advice !== "" && note(advice),
  );
}

function allCopies(report) {
  return [...report.copies, ...report.prefetches];
}
