// Chooses the part of a computation to draw around one instruction.

import { bytes, counted, place } from "./format.js";
import { drawGraph } from "./graph.js";
import { leadsTo } from "./route.js";

const MOST_NODES = 200;
const HEIGHT = 420;
const HUB = 6; // a node with more neighbours on one side shows none of them
const MOST_OWN = 8; // except the focus, which shows this many

/**
 * Operands and users up to `reach` steps from `focus`. With `folds`, tuples and their elements
 * become labels on edges. What is left out beside a hub is drawn as one box that counts it.
 */
export function drawNeighbourhood(module, focus, { reach, folds }) {
  const sides = [module.operands, module.users].map((column) => {
    const isFolded = (row) => folds && row !== focus && module.fold.at(row) !== null;
    return { isUp: column === module.operands, of: neighbours(module, column, isFolded) };
  });
  const { rows, hubs } = choose(focus, sides, reach);
  const nodes = new Map([...rows].map((row) => [row, instructionNode(module, row, row === focus)]));
  const edges = [...rows].flatMap((row) =>
    [...sides[0].of(row)]
      .filter(([operand]) => rows.has(operand))
      .map(([operand, label]) => ({ from: nodes.get(operand), to: nodes.get(row), label })),
  );
  const boxes = [...nodes.values()];
  for (const { row, side } of hubs) {
    const hidden = [...side.of(row).keys()].filter((each) => !rows.has(each));
    if (!hidden.length) continue;
    const box = groupNode(module, row, hidden, side.isUp);
    const [from, to] = side.isUp ? [box, nodes.get(row)] : [nodes.get(row), box];
    boxes.push(box);
    edges.push({ from, to, classes: ["dashed"] });
  }
  return drawGraph(boxes, edges, HEIGHT);
}

/** A function from a row to its neighbours past any folded rows, each with an edge's label. */
function neighbours(module, column, isFolded) {
  const known = new Map();
  return (start) => {
    if (known.has(start)) return known.get(start);
    const labels = new Map(column.at(start).map((row) => [row, ""]));
    for (const [row, label] of labels) {
      if (!isFolded(row)) continue;
      const longer = module.fold.at(row) + label;
      for (const next of column.at(row)) {
        const isAmbiguous = labels.has(next) && labels.get(next) !== longer;
        labels.set(next, isAmbiguous ? "{…}" : longer);
      }
    }
    const found = new Map([...labels].filter(([row]) => !isFolded(row)));
    known.set(start, found);
    return found;
  };
}

/** Breadth first, both ways in step, so that the nearest get the places. */
function choose(focus, sides, reach) {
  const rows = new Set([focus]);
  const hubs = [];
  const pending = sides.map((side) => ({ row: focus, side, distance: 0 }));
  for (const { row, side, distance } of pending) {
    if (distance === reach || rows.size + hubs.length >= MOST_NODES) break;
    const all = [...side.of(row).keys()];
    const shown = row === focus ? all.slice(0, MOST_OWN) : all.length > HUB ? [] : all;
    if (shown.length < all.length) hubs.push({ row, side });
    for (const next of shown.filter((each) => !rows.has(each))) {
      rows.add(next);
      pending.push({ row: next, side, distance: distance + 1 });
    }
  }
  return { rows, hubs };
}

function instructionNode(module, row, isFocus) {
  const [name, opcode, shape] = [module.name[row], module.opcode.at(row), module.shapeOf(row)];
  const detail = `${opcode} ${module.briefly(shape)}`;
  const kind = module.callees.count(row) ? "tint-0" : module.operands.count(row) ? null : "tint-2";
  return {
    title: `%${name}`,
    detail,
    hint: [`%${name}`, detail, bytes(shape.bytes), place(module.source.at(row))].join("\n"),
    classes: [kind, module.isDeadRow(row) && "dead"],
    attributes: leadsTo({ at: name }),
    isFocus,
  };
}

function groupNode(module, hub, hidden, isUp) {
  const opcodes = new Set(hidden.map((row) => module.opcode.at(row)));
  return {
    title: counted(hidden.length, isUp ? "more input" : "more user"),
    detail: [...opcodes].join(", "),
    hint: `The tables of %${module.name[hub]} list them all`,
    classes: ["group"],
    attributes: leadsTo({ at: module.name[hub] }),
  };
}
