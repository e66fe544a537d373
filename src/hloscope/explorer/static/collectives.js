// The Collectives view: what is sent between devices, and how often.

import {
  bytesColumn,
  figureColumn,
  positionColumn,
  recordSourceColumn,
  runsColumns,
  shapeColumn,
  textColumn,
} from "./columns.js";
import { sections } from "./data.js";
import { h, joined } from "./dom.js";
import { bytes, counted, number } from "./format.js";
import { listing } from "./listing.js";
import { card, failedView, firstFew, lead, note, positionLink, sourceLink, tile } from "./parts.js";

export async function collectivesView() {
  const { collectives: report } = await sections(["collectives"]);
  if (report.error) return failedView("Collectives", report);
  const kinds = Object.entries(report.totals).map(([kind, total]) => {
    const hedge = total.unknown_runs ? "at least " : "";
    const detail = `${number(total.count)} in the code, ${hedge}${counted(total.runs, "run")}`;
    const value = bytes(Math.max(total.bytes_in, total.bytes_out));
    return tile({ label: kind, hedge: hedge.trim(), value, detail });
  });
  const shape = (each) => each.shape + (each.arrays > 1 ? ` +${number(each.arrays - 1)}` : "");
  const columns = [
    positionColumn("Collective", (each) => each.name, 1),
    { ...textColumn("Kind", (each) => each.kind, 84), optional: 3 },
    { ...bytesColumn("In", (each) => each.bytes_in, 76), optional: 2 },
    { ...bytesColumn("Out", (each) => each.bytes_out, 76), optional: 1 },
    ...runsColumns(),
    shapeColumn(shape, 1.3),
    { ...textColumn("Argument", (each) => each.argument ?? "", 1.3), optional: 1 },
    { ...textColumn("Groups", (each) => each.groups, 1, "mono"), fits: 100, optional: 4 },
    { ...figureColumn("Meanwhile", (each) => each.between_count, number, 84), optional: 5 },
    recordSourceColumn(0.7),
  ];
  const top = [lead(report), kinds.length > 0 && h(".tiles", kinds)];
  return listing("collectives", top, columns, report.collectives, explain);
}

function explain(each) {
  const route = [
    each.argument && ["of the argument ", h("span.mono", each.argument)],
    each.made_at && ["made at ", sourceLink(each.made_at)],
    each.used_at && ["first used at ", sourceLink(each.used_at)],
    ["groups ", h("span.mono", each.all_groups)],
  ];
  const isCut = each.between_count > each.between.length;
  const count = isCut ? `, the first ${each.between.length} of ${number(each.between_count)}` : "";
  const between = firstFew(each.between.map((name) => positionLink(name)));
  return card(
    `What %${each.name} sends`,
    each.done && ["until", positionLink(each.done)],
    note(joined([h("span.mono", each.shape), ...route.filter(Boolean)], " · ")),
    each.done && h(".note.causes", `Meanwhile${count}:`, each.between_count ? between : " nothing"),
  );
}
