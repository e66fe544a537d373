// The Instruction view: one position's text, neighbours, values and reason to live.

import { range, sections } from "./data.js";
import { h, joined, replace } from "./dom.js";
import { bytes, counted, number, place as placeText } from "./format.js";
import { loadModule } from "./module.js";
import { drawNeighbourhood } from "./neighbourhood.js";
import { card, chip, choice, computationLink, note, positionLink, sourceLink } from "./parts.js";
import { numberIn } from "./route.js";
import { instructionText } from "./syntax.js";
import { instructionColumns, numberColumn, table, textColumn } from "./table.js";
import { valueCards } from "./values.js";
import { whyCard } from "./why.js";

const REACHES = [1, 2, 3, 5, 10];
const BUSY = 5; // with more operands or users than this, one step fills the picture
const MOST_CALLEES = 2;
const MOST_LISTED = 16;
const MOST_INSIDE = 6;
const TABLE_ROWS = 8;

export async function instructionView() {
  const [module, { values }] = await Promise.all([loadModule(), sections(["values"])]);
  const element = h(".page");
  let shown;

  function show(state) {
    const place = module.find(state.at) ?? module.find(module.rootName(0));
    const { row } = place;
    if (place.position !== shown) element.scrollTop = 0;
    shown = place.position;
    replace(
      element,
      header(module, place),
      h("pre.hlo", instructionText(module, row, { view: "instruction", most: MOST_LISTED })),
      graphCard(module, row, state),
      module.callees
        .at(row)
        .slice(0, MOST_CALLEES)
        .map((callee) => calleeCard(module, callee)),
      valueCards(module, values, place),
      whyCard(module, place),
      h(".columns", operandsCard(module, row), usersCard(module, row)),
      stackCard(module, row),
    );
  }

  return { element, show };
}

function header(module, place) {
  const { row, shape } = place;
  const computation = module.computationOf(row);
  const runs = module.computations.runs[computation];
  const sites = module.computations.sites.at(computation);
  const [caller, others] = [sites[0], sites.length - 1];
  const domain = module.domains.label?.at(row);
  const facts = [
    place.index.length > 0 && ["an element of ", positionLink(module.name[row])],
    h("span.mono", module.briefly(shape)),
    bytes(shape.bytes),
    ["in ", computationLink(module, computation)],
    caller !== undefined && [
      "called by ",
      positionLink(module.name[caller]),
      others > 0 && ` and ${number(others)} more`,
    ],
    runs !== 1 && `runs ${runs === null ? "an unknown number of times" : counted(runs, "time")}`,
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

function graphCard(module, row, state) {
  const isBusy = Math.max(module.operands.count(row), module.users.count(row)) > BUSY;
  const reach = numberIn(state.reach, 1, REACHES.at(-1), isBusy ? 1 : 2);
  const tuples = state.tuples === "shown" ? "shown" : "folded";
  const controls = [
    "Tuples",
    choice(
      "tuples",
      ["folded", "shown"].map((each) => [each, each]),
      tuples,
    ),
    "Reach",
    choice(
      "reach",
      REACHES.map((each) => [each, each]),
      reach,
    ),
  ];
  const graph = drawNeighbourhood(module, row, { reach, folds: tuples === "folded" });
  return card("Neighbourhood", controls, graph);
}

function calleeCard(module, callee) {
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
    { title: "Instruction", cell: text, width: 8, look: "mono" },
    { title: "Source", cell: (row) => sourceLink(module.source.at(row)) },
  ];
  const rows = range(starts[callee + 1], starts[callee]);
  const title = ["Inside ", computationLink(module, callee)];
  return card(title, counted(rows.length, "instruction"), table(columns, rows, TABLE_ROWS));
}

function operandsCard(module, row) {
  const operands = [...module.operands.at(row).entries()];
  const columns = [
    numberColumn("#", ([slot]) => slot, number, 44),
    ...instructionColumns(module, ([, operand]) => operand),
  ];
  return listCard("Operands", columns, operands);
}

function usersCard(module, row) {
  return listCard("Users", instructionColumns(module), module.users.at(row));
}

function listCard(title, columns, items) {
  const content = items.length ? table(columns, items, TABLE_ROWS) : note("None.");
  return card(title, number(items.length), content);
}

function stackCard(module, row) {
  const [frames, opName] = [module.stack.at(row), module.op_name.at(row)];
  if (!frames.length && !opName) return null;
  const columns = [
    textColumn("Function", (frame) => frame.function, 1, "mono"),
    textColumn("Line, innermost first", placeText, 3),
  ];
  const name = opName !== "" && note("Op name ", h("span.mono", opName));
  return card(
    "Where it comes from",
    null,
    name,
    frames.length > 0 && table(columns, frames, TABLE_ROWS),
  );
}
