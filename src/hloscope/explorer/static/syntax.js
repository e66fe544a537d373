// One instruction as coloured HLO, with links for operands and callees.

import { h, joined } from "./dom.js";
import { number } from "./format.js";
import { computationLink, positionLink, toList } from "./parts.js";
import { leadsTo } from "./route.js";

const TOKEN = /("(?:[^"\\]|\\.)*"?|%[\w.-]+|(?<=, )[a-z_-]+=)/;
const MOST_TOKENS = 400;

/**
 * Links lead to `view`. Tuples and operands are cut after `most` items, and `isBrief` folds
 * the backend's configuration away.
 */
export function instructionText(module, row, { view, most, isBrief }) {
  const isRoot = module.computations.root[module.computationOf(row)] === row;
  const operands = module.operands.at(row);
  const operand = (each) => dimmed(positionLink(module.name[each], view), module.isDeadRow(each));
  const own = positionLink(module.name[row]);
  own.classList.add("defined");
  return [
    isRoot && h("span.keyword", "ROOT "),
    own,
    " = ",
    shapeText(module, module.placeOf(row), most),
    " ",
    h("span.opcode", module.opcode.at(row)),
    "(",
    listed(
      operands.slice(0, most).map(operand),
      operands.length,
      toList(module.name[row], "operands"),
    ),
    attributesText(module, row, view, isBrief),
  ];
}

function shapeText(module, place, most) {
  const { shape } = place;
  if (!shape.elements) return [h("span.shape", shape.text), h("span.faint", shape.layout)];
  const shown = shape.elements.slice(0, most).map((_, step) => {
    const element = module.element(place, step);
    const attributes = {
      ...leadsTo({ view: "instruction", at: element.text }),
      title: element.text,
    };
    const text = h("a.element", attributes, shapeText(module, element, Math.ceil(most / 4)));
    return dimmed(text, module.isDead(element.position) && !module.isDead(place.position));
  });
  const dead = module.deadElements(place, most);
  const remark = dead ? `, ${number(dead)} dead` : "";
  return ["(", listed(shown, shape.elements.length, toList(place.text, "values"), remark), ")"];
}

/** The count of those that are not `shown` is a link, with `changes`, to all of them. */
function listed(shown, count, changes, remark = "") {
  const more = count - shown.length;
  const rest = more > 0 && [
    ", ",
    h("a.faint", leadsTo(changes), `… ${number(more)} more${remark}`),
  ];
  return [joined(shown, ", "), rest];
}

function dimmed(element, isDead) {
  element.classList.toggle("dead", isDead);
  return element;
}

function attributesText(module, row, view, isBrief) {
  const names = module.computations.name;
  const callees = new Map(module.callees.at(row).map((each) => [`%${names[each]}`, each]));
  const pieces = module.rest.at(row).split(TOKEN);
  const config = isBrief ? pieces.indexOf("backend_config=") : -1;
  if (config >= 0) pieces.splice(config + 1, Infinity, h("span.faint", "…"));
  const token = (text) => {
    if (text.startsWith('"')) return h("span.string", text);
    if (text.endsWith("=")) return h("span.key", text);
    if (callees.has(text)) return computationLink(module, callees.get(text));
    return module.rowNamed(text.slice(1)) === undefined ? text : positionLink(text.slice(1), view);
  };
  return pieces.map((text, place) => (place % 2 && place < MOST_TOKENS ? token(text) : text));
}
