// The Code view: the whole module as HLO, a line to an instruction.

import { lastStartingBy } from "./data.js";
import { h, joined, replace } from "./dom.js";
import { counted, nthTint, number } from "./format.js";
import { plainKey, rowAfter } from "./keys.js";
import { loadModule } from "./module.js";
import { chip, link, positionLink, problem, sourceLink, toList } from "./parts.js";
import { currentState, go, nudge } from "./route.js";
import { Rows } from "./rows.js";
import { instructionText } from "./syntax.js";

const LINE_HEIGHT = 22;
const FRAME_LINES = 3; // a computation's heading, its closing brace and a blank line
const MOST_LISTED = 6;
const MOST_CALLERS = 3;
const MOST_IN_LEGEND = 4;

export async function codeView() {
  const module = await loadModule();
  const { first_row: firstRows, name: names } = module.computations;
  const headingLine = (computation) => firstRows[computation] + FRAME_LINES * computation;
  const computationAt = (line) => lastStartingBy(line, names.length, headingLine);
  const where = h(".where");
  let selected;
  let described;
  let firstInSight = 0;

  function renderLine(line) {
    const computation = computationAt(line);
    const row = firstRows[computation] + line - headingLine(computation) - 1;
    if (row < firstRows[computation]) return heading(module, computation);
    if (row < firstRows[computation + 1]) return instructionLine(module, row, row === selected);
    return h(".line", h(".text", row === firstRows[computation + 1] ? "}" : ""));
  }

  const lines = new Rows(LINE_HEIGHT, renderLine, (top) => {
    const inSight = computationAt(top + 2);
    firstInSight = Math.max(firstRows[inSight], top - FRAME_LINES * inSight - 1);
    const own = selected === undefined ? inSight : module.computationOf(selected);
    const isNear =
      own > inSight && headingLine(own) < top + lines.element.clientHeight / LINE_HEIGHT;
    if (described === (isNear ? own : inSight)) return;
    described = isNear ? own : inSight;
    replace(where, whereabouts(module, described));
  });
  lines.count = headingLine(names.length);
  lines.element.addEventListener("keydown", (event) => {
    const next = rowAfter(
      event,
      module.find(currentState().at)?.row ?? firstInSight - 1,
      module.name.length,
    );
    const isEnter = plainKey(event) === "Enter" && event.target === lines.element;
    if (next !== null) nudge({ at: module.name[next] });
    else if (isEnter) go({ view: "instruction" });
    else return;
    event.preventDefault();
    lines.element.focus({ preventScroll: true });
  });

  function show(state, changes) {
    const before = selected;
    selected = module.find(state.at)?.row;
    if (selected === undefined || (selected === before && !changes.at)) return lines.redraw();
    const computation = module.computationOf(selected);
    const isOpened = state.in === names[computation];
    lines.redraw(headingLine(computation) + (isOpened ? 0 : 1 + selected - firstRows[computation]));
  }

  const problems = [module.reasons, module.domains].filter((each) => each.error).map(problem);
  return {
    element: h(".code.fills", h(".toolbar", where, legend(module)), problems, lines.element),
    show,
    keys: lines.element,
  };
}

function heading(module, computation) {
  const name = h("b.callee", `%${module.computations.name[computation]}`);
  const text = h(".text", computation === 0 && h("span.keyword", "ENTRY "), name, " {");
  return h(".line.opening", text, h(".margin", callers(module, computation, 1)));
}

function instructionLine(module, row, isSelected) {
  const { label } = module.domains;
  const domain = label?.at(row);
  const attributes = {
    class: [isSelected && "selected", domain && "tinted", domain && nthTint(label.picks[row])],
    title: domain,
    onclick: (event) =>
      event.target.closest("a") || !getSelection().isCollapsed || go({ at: module.name[row] }),
  };
  const text = instructionText(module, row, { view: "code", most: MOST_LISTED, isBrief: true });
  const body = h(".text", { class: module.isDeadRow(row) && "dead" }, "  ", text);
  return h(".line.instruction", attributes, body, h(".margin", sourceLink(module.source.at(row))));
}

function whereabouts(module, computation) {
  const facts = [
    h("b.mono", `%${module.computations.name[computation]}`),
    counted(module.sizeOf(computation), "instruction"),
    callers(module, computation, MOST_CALLERS),
    link({ at: module.rootName(computation) }, "go to its root"),
  ];
  return joined(facts, " · ");
}

function callers(module, computation, most) {
  const sites = module.computations.sites.at(computation);
  if (!sites.length) return computation === 0 ? "the entry" : "never called";
  const links = sites.slice(0, most).map((row) => positionLink(module.name[row], "code"));
  const all = toList(module.rootName(computation), "callers");
  return [
    "called by ",
    joined(links, ", "),
    sites.length > most && [" ", link(all, `and ${number(sites.length - most)} more`)],
  ];
}

function legend(module) {
  const labels = (module.domains.label?.distinct ?? []).map((text, pick) => [text, nthTint(pick)]);
  const tinted = labels.filter(([text]) => text);
  const chips = tinted
    .slice(0, MOST_IN_LEGEND)
    .map(([text, tone]) => chip(text.replace(/^sharding /, ""), tone));
  const more = tinted.length - MOST_IN_LEGEND;
  return h(
    ".legend",
    chips,
    more > 0 && `+${number(more)}`,
    h("span.dead", "grey italics are dead"),
  );
}
