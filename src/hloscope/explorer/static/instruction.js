// The Instruction view: one position's text, neighbours, values and reason to live.
// `more` in the address names a list on it that a link has promised.

import { instructionColumns, numberColumn, textColumn, unsortable } from "./columns.js";
import { copyAt, copyCard } from "./copies.js";
import { range, sections } from "./data.js";
import { h, joined, replace } from "./dom.js";
import { bytes, counted, number, place as placeText, seconds } from "./format.js";
import { loadModule } from "./module.js";
import { drawNeighbourhood } from "./neighbourhood.js";
import {
  card,
  chip,
  choice,
  computationLink,
  link,
  note,
  positionLink,
  reveal,
  sourceLink,
} from "./parts.js";
import { numberIn, optionIn } from "./route.js";
import { instructionText } from "./syntax.js";
import { table } from "./table.js";
import { valueCards } from "./values.js";
import { whyCard } from "./why.js";

const REACHES = [1, 2, 3, 5, 10].map((each) => [each, each]);
const TUPLES = ["folded", "shown"].map((each) => [each, each]);
const MOST_CALLEES = 8; // with more, they are listed and not shown
const MOST_LISTED = 16;
const MOST_INSIDE = 6;
const TABLE_ROWS = 8;

export async function instructionView() {
  const [module, found] = await Promise.all([
    loadModule(),
    sections(["values", "copies", "calls", "peak", "time"]),
  ]);
  const element = h(".page");
  const scrolled = new Map(); // how far down each position was left
  let shown;

  function show(state, changes, isBack) {
    const place = module.find(state.at) ?? module.find(module.rootName(0));
    const { row } = place;
    scrolled.set(shown, element.scrollTop);
    const top = isBack || place.position === shown ? scrolled.get(place.position) : 0;
    shown = place.position;
    const copy = copyAt(found.copies, place.position);
    const [why, isDead] = [whyCard(module, place), module.isDead(place.position)];
    const { graph, rest } = graphCards(module, place, state);
    const values = valueCards(module, found.values, place, found.peak);
    const [operands, callers] = [operandsCard(module, place), callersCard(module, row)];
    replace(
      element,
      header(module, place, found.time),
      h("pre.hlo", instructionText(module, row, { view: "instruction", most: MOST_LISTED })),
      copy && copyCard(copy),
      isDead && why,
      graph,
      rest,
      calleeCards(module, row, found.calls),
      values,
      !isDead && why,
      h(".columns.wide", operands, usersCard(module, place)),
      callers,
      stackCard(module, row),
    );
    element.scrollTop = top ?? 0;
    const lists = new Map(Object.entries({ values: values[0], operands, callers }));
    if (changes.more) reveal(rest ?? lists.get(changes.more));
  }

  return { element, show };
}

function header(module, place, time) {
  const { row, shape } = place;
  const computation = module.computationOf(row);
  const sites = module.computations.sites.at(computation);
  const domain = module.domains.label?.at(row);
  const timed = time?.instructions?.find(({ name }) => name === module.name[row]);
  const facts = [
    place.index.length > 0 && ["an element of ", positionLink(module.name[row])],
    module.arguments[row] && ["the argument ", h("span.mono", module.arguments[row])],
    h("span.mono", module.briefly(shape)),
    bytes(shape.bytes),
    ["in ", computationLink(module, computation)],
    sites.length > 0 && [
      "called by ",
      positionLink(module.name[sites[0]]),
      sites.length > 1 && [" ", link({ more: "callers" }, `and ${number(sites.length - 1)} more`)],
    ],
    runsText(module.computations, computation),
    timed && link({ view: "time", at: timed.name }, `took ${seconds(timed.seconds)} in the trace`),
    sourceLink(module.source.at(row)),
  ];
  const life = module.isDead(place.position) ? chip("dead", "warning") : chip("live", "good");
  return h(
    ".title",
    h("h1.mono", `%${place.text}`),
    chip(module.opcode.at(row)),
    !module.reasons.error && life,
    domain && chip(domain),
    h("p", joined(facts.filter(Boolean), " · ")),
  );
}

function runsText({ runs, in_branch: inBranch }, computation) {
  if (runs[computation] === null) return "runs an unknown number of times";
  const times = counted(runs[computation], "time");
  if (inBranch[computation]) return `runs at most ${times}`;
  return runs[computation] !== 1 && `runs ${times}`;
}

/** The picture, and the list of what one of its boxes stands for, if the address asks for that. */
function graphCards(module, place, state) {
  const tuples = optionIn(state.tuples, TUPLES);
  const options = { reach: numberIn(state.reach, 1, 10), folds: tuples === "folded" };
  const { element, reach, rests } = drawNeighbourhood(module, place, options);
  const controls = [
    "Tuples",
    choice("tuples", TUPLES, tuples),
    "Reach",
    choice("reach", REACHES, reach),
  ];
  const rest = rests.find(({ key }) => key === state.more);
  return {
    graph: card("Neighbourhood", controls, element),
    rest: rest && listCard("rest", rest.title, instructionColumns(module), rest.rows),
  };
}

function calleeCards(module, row, calls) {
  const callees = module.callees.at(row);
  const own = (calls.roles ?? []).filter(([name]) => name === module.name[row]);
  const byCallee = Map.groupBy(own, ([, callee]) => callee);
  const roleOf = (callee) => (byCallee.get(callee) ?? []).map(([, , role]) => role).join(", ");
  const distinct = [...new Set(callees)];
  if (distinct.length <= MOST_CALLEES) {
    return distinct.map((callee) => calleeCard(module, callee, roleOf(callee)));
  }
  const columns = [
    { title: "Computation", cell: (callee) => computationLink(module, callee), fits: Infinity },
    { title: "As", cell: roleOf },
    numberColumn("Instructions", (callee) => module.sizeOf(callee), number, 100),
  ];
  return listCard("callees", "Calls", columns, distinct);
}

function calleeCard(module, callee, role) {
  const starts = module.computations.first_row;
  const text = (row) => {
    const options = { view: "instruction", most: MOST_INSIDE, isBrief: true };
    return h(
      "span",
      { class: module.isDeadRow(row) && "dead" },
      instructionText(module, row, options),
    );
  };
  const columns = [
    {
      title: "Source",
      cell: (row) => sourceLink(module.source.at(row)),
      fits: Infinity,
      width: 60,
    },
    { title: "Instruction", cell: text, look: "mono", fits: Infinity },
  ];
  const rows = range(starts[callee + 1], starts[callee]);
  const title = ["Inside ", computationLink(module, callee), role !== "" && [" ", chip(role)]];
  const list = table("inside", columns, rows, TABLE_ROWS);
  return card(title, counted(rows.length, "instruction"), list);
}

function operandsCard(module, { row, index }) {
  const operands = [...module.operands.at(row).entries()];
  const columns = [
    numberColumn("#", ([slot]) => slot, number, 36),
    ...instructionColumns(module, ([, operand]) => operand),
  ];
  return listCard("operands", `Operands${ofTuple(index)}`, columns, operands);
}

function usersCard(module, { row, index }) {
  return listCard(
    "users",
    `Users${ofTuple(index)}`,
    instructionColumns(module),
    module.users.at(row),
  );
}

function ofTuple(index) {
  return index.length ? " of the whole tuple" : "";
}

function callersCard(module, row) {
  const computation = module.computationOf(row);
  const sites = module.computations.sites.at(computation);
  const title = ["Callers of ", computationLink(module, computation)];
  return sites.length > 1 ? listCard("callers", title, instructionColumns(module), sites) : null;
}

function listCard(name, title, columns, items) {
  const content = items.length ? table(name, columns, items, TABLE_ROWS) : note("None.");
  return card(title, number(items.length), content);
}

function stackCard(module, row) {
  const [frames, opName] = [module.stack.at(row), module.op_name.at(row)];
  if (!frames.length && !opName) return null;
  const columns = [
    { title: "Line, innermost first", cell: (frame) => sourceLink(frame), fits: Infinity },
    textColumn("Function", (frame) => frame.function, 1.5, "mono"),
    textColumn("In", placeText, 3, "faint"),
  ];
  const name = opName !== "" && note("Op name ", h("span.mono", opName));
  return card(
    "Where it comes from",
    null,
    name,
    frames.length > 0 && table("stack", columns.map(unsortable), frames, TABLE_ROWS),
  );
}
