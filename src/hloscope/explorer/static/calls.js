// The Calls view: the call tree, foldable, and a picture of what is open.

import { CallTree } from "./call-tree.js";
import { sections } from "./data.js";
import { h, replace } from "./dom.js";
import { number, runs, spaced } from "./format.js";
import { drawGraph } from "./graph.js";
import { plainKey } from "./keys.js";
import { loadModule } from "./module.js";
import { bar, card, computationLink, failedView, lead, positionLink, sourceLink } from "./parts.js";
import { leadsTo } from "./route.js";
import { Table } from "./table.js";

const MOST_DRAWN = 60;
const PICTURE_HEIGHT = 340;
const DEEPEST_INDENT = 16;
const TABLE_ROWS = 16;
const INDENT = "  ";
const OPENS = new Map([
  ["ArrowRight", true],
  ["ArrowLeft", false],
]);
const TINTS = { control_flow: "tint-0", embedded: "tint-2", both: "tint-1" };

export async function callsView() {
  const [module, { calls }] = await Promise.all([loadModule(), sections(["calls"])]);
  if (calls.error) return failedView("Calls", calls);
  const tree = new CallTree(module, calls);
  const at = (item) => !item.isGroup && module.rootName(item.computation);
  const name = { title: "Computation", cell: nameCell, width: 2.4, fits: Infinity };
  const columns = [name, ...factColumns(module, calls)];
  const list = new Table("calls", columns, [], { most: TABLE_ROWS, at });
  const picture = h("");
  let selected;

  function nameCell(item) {
    const button = {
      onclick: () => toggle(item.branch),
      "aria-expanded": String(tree.isOpen(item.branch)),
      "aria-label": "fold",
    };
    return h(
      "span.indented.mono",
      { class: !calls.is_reachable[item.computation] && "dead" },
      INDENT.repeat(Math.min(item.depth, DEEPEST_INDENT)),
      item.folds ? h("button.fold", button, INDENT) : INDENT,
      item.isGroup ? item.name : computationLink(module, item.computation),
      item.isRepeat && h("span.faint", " again"),
    );
  }

  function node(item) {
    const { branch, computation, isGroup } = item;
    const isDead = !calls.is_reachable[computation];
    return {
      title: item.name,
      detail: `${item.calledAs.replace(/ x[\d,]+$/, "")} · ${number(item.size)} instr.`,
      classes: [TINTS[calls.context.at(computation)], isGroup && "group", isDead && "dead"],
      attributes: isGroup ? { onclick: () => toggle(branch) } : leadsTo({ at: at(item) }),
      isFocus: calls.members.at(branch).includes(selected),
    };
  }

  function isInSight(computation) {
    return tree.visible().some((item) => !item.isGroup && item.computation === computation);
  }

  function toggle(branch) {
    tree.toggle(branch);
    draw();
  }

  function draw() {
    const items = tree.visible();
    list.change(items);
    replace(picture, drawCalls(calls, items, node));
  }

  list.keys.addEventListener("keydown", (event) => {
    const [opens, item] = [OPENS.get(plainKey(event)), list.current];
    if (!item?.folds || opens !== !tree.isOpen(item.branch)) return;
    event.preventDefault();
    toggle(item.branch);
  });

  function show(state) {
    const place = module.find(state.at);
    const before = selected;
    selected = place ? module.computationOf(place.row) : undefined;
    if (place && selected !== before && !isInSight(selected)) tree.openTo(selected);
    draw();
    list.select(place && module.rootName(selected));
  }

  const element = h(
    ".page",
    lead(calls),
    card("Call graph", "blue is control flow, green is embedded: fusions and reducers", picture),
    card("Call tree", "heaviest first; ← and → fold", list.element),
  );
  return { element, show, keys: list.keys };
}

function factColumns(module, calls) {
  const ofSite = (show) => (item) => {
    const row = item.isGroup ? undefined : callSite(module, item);
    return row !== undefined && show(row);
  };
  const opcode = ofSite((row) => module.opcode.at(row));
  const context = (item) => spaced(calls.context.at(item.computation));
  const { runs: counts, in_branch: inBranch } = module.computations;
  const times = ({ isGroup, computation }) =>
    !isGroup && runs(counts[computation], inBranch[computation]);
  const count = (title, cell) => ({ title, cell, width: 92, isNumber: true });
  return [
    { title: "Called as", cell: (item) => item.calledAs ?? opcode(item), fits: 170 },
    {
      title: "By",
      cell: ofSite((row) => positionLink(module.name[row])),
      width: 1.4,
      fits: Infinity,
      optional: 1,
    },
    { title: "Context", cell: context, width: 96, optional: 3 },
    { ...count("Runs", times), width: 72 },
    { ...count("Instructions", (item) => number(item.size)), optional: 2 },
    { ...count("With callees", (item) => !item.isMember && number(item.weight)), optional: 4 },
    {
      title: "",
      cell: (item) => bar(item.weight ?? item.size, module.name.length),
      width: 60,
      optional: 5,
    },
    {
      title: "Source",
      cell: ofSite((row) => sourceLink(module.source.at(row))),
      width: 0.9,
      fits: Infinity,
    },
  ];
}

/** The first instruction that calls the item's computation, from its parent if possible. */
function callSite(module, { computation, parent }) {
  const sites = module.computations.sites.at(computation);
  return sites.find((row) => module.computationOf(row) === parent?.computation) ?? sites[0];
}

/** The heaviest branches in sight. A computation that is called again keeps its one box. */
function drawCalls(calls, items, node) {
  const branches = items.filter((item) => !item.isMember);
  const drawn = branches.sort((a, b) => b.weight - a.weight).slice(0, MOST_DRAWN);
  const keyOf = (item) => (item.isGroup ? `group ${item.branch}` : item.computation);
  const nodes = new Map();
  for (const item of drawn) {
    if (!nodes.has(keyOf(item))) nodes.set(keyOf(item), node(item));
  }
  const edges = drawn
    .filter((item) => item.parent && nodes.has(keyOf(item.parent)))
    .map((item) => ({
      from: nodes.get(keyOf(item.parent)),
      to: nodes.get(keyOf(item)),
      classes: [calls.context.at(item.computation) === "embedded" && "dashed"],
    }));
  return drawGraph([...nodes.values()], edges, PICTURE_HEIGHT);
}
