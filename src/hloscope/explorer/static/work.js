// What the Cost and Time views share: groups of work as a table, and as a flame graph by stack.

import { recordSourceColumn, unsortable } from "./columns.js";
import { h, replace } from "./dom.js";
import { drawFlame, treeOfGroups, zoomIn } from "./flame.js";
import { groupName } from "./format.js";
import { card, choice, sourceLink } from "./parts.js";
import { optionIn } from "./route.js";
import { table } from "./table.js";

const KINDS = ["source", "function", "stack", "scope", "type", "direction"];
const GROUPINGS = KINDS.map((each) => [each, each]);
const INDENT = "  ";
const TABLE_ROWS = 10;

/** The words that the cost report's headline puts before its figures. */
export function costHedge(cost) {
  const words = [cost.is_lower_bound && "at least", cost.estimated.length > 0 && "about"];
  return words.filter(Boolean).join(" ");
}

/**
 * Cards that show a report's groups, and keep their choices in the address under `view`.
 * `columns` are a group's figures. A measure, of which the flame graph shows one, is
 * `[field, label, format]`, where the report and each of its groups have that field.
 */
export function groupCards(view, report, columns, measures) {
  const [byKey, ofKey, zoomKey] = ["by", "of", "zoom"].map((key) => `${view}-${key}`);
  const [groups, flame] = [h(""), h("")];
  let shown;

  function show(state) {
    const by = optionIn(state[byKey], GROUPINGS);
    if (by !== shown) {
      // A tree cannot be sorted.
      const all = [...nameColumns(by), ...columns];
      const used = by === "stack" ? all.map(unsortable) : all;
      const list = table(`${view}-${by}`, used, report[`by_${by}`], TABLE_ROWS);
      replace(groups, card("Where it goes", ["by", choice(byKey, GROUPINGS, by)], list));
      shown = by;
    }
    const field = optionIn(state[ofKey], measures);
    const [, , format] = measures.find(([each]) => each === field);
    const tree = treeOfGroups(report.by_stack, (group) => group[field], report[field]);
    const picture = drawFlame(tree, zoomIn(state[zoomKey]), { key: zoomKey, by: "stack", format });
    const controls = measures.length > 1 && choice(ofKey, measures, field);
    replace(flame, card("By Python stack", controls, picture));
  }

  return { groups, flame, show };
}

function nameColumns(by) {
  const name = (group) => INDENT.repeat(group.depth) + groupName(group.name, by);
  const source = recordSourceColumn();
  if (by !== "source") {
    const title = by === "stack" ? "Called at" : "Mostly at";
    return [
      { title: "Name", value: name, width: 2, look: "indented" },
      { ...source, title },
    ];
  }
  return [
    { ...source, cell: (group) => sourceLink(group.sources[0]) ?? name(group) },
    { title: "Function", value: (group) => group.sources[0]?.function ?? "", width: 1.4 },
  ];
}
