// Chooses the part of a computation to draw around one instruction, or one element of its tuple.

import { bytes, counted, place as placeText } from "./format.js";
import { drawGraph } from "./graph.js";
import { Neighbours } from "./neighbours.js";
import { leadsTo } from "./route.js";

const MOST_NODES = 200;
const HEIGHT = 420;
const HUB = 6; // a node with more neighbours on one side shows none of them
const MOST_OWN = 8; // except the focus, which shows this many
const BUSY = 5; // with more neighbours on one side than this, one step fills the picture
const BY_NUMBERS = new Intl.Collator("en", { numeric: true });

/**
 * Inputs and users up to `reach` steps from `focus`, or as far as suits it. With `folds`, tuples
 * and their elements become labels on edges. What is left out beside a hub is drawn as one box that
 * counts it. Returns the `element`, the `reach`, and the `rests`: `{key, title, rows}` for each
 * such box, whose link puts that key under `more` in the address.
 */
export function drawNeighbourhood(module, focus, { reach: asked, folds }) {
  const isFolded = (row) => folds && row !== focus.row && module.folds[row] === 1;
  const neighbours = new Neighbours(module, isFolded);
  const isBusy = [true, false].some((isUp) => neighbours.of(focus, isUp).size > BUSY);
  const reach = asked ?? (isBusy ? 1 : 2);
  const { spots, hubs } = choose(focus, neighbours, reach);
  const nodes = new Map(
    [...spots].map(([row, spot]) => [row, spotNode(module, spot, row === focus.row)]),
  );
  const edges = edgesAmong(spots, neighbours).map(([from, to, labels]) => ({
    from: nodes.get(from),
    to: nodes.get(to),
    label: [...labels].sort(BY_NUMBERS.compare).join(" "),
  }));
  const boxes = [...nodes.values()];
  const rests = [];
  for (const { spot, isUp } of hubs) {
    const rows = [...neighbours.of(spot, isUp).keys()].filter((each) => !spots.has(each));
    if (!rows.length) continue;
    const hub = nodes.get(spot.row);
    const count = counted(rows.length, isUp ? "more input" : "more user");
    const key = `${isUp ? "inputs" : "users"} of ${module.name[spot.row]}`;
    const box = restNode(module, key, count, rows);
    rests.push({ key, title: `${count} of ${hub.title}`, rows });
    boxes.push(box);
    edges.push({ from: isUp ? box : hub, to: isUp ? hub : box, classes: ["dashed"] });
  }
  return { element: drawGraph(boxes, edges, HEIGHT), reach, rests };
}

/** Breadth first, both ways in step, so that the nearest get the places. */
function choose(focus, neighbours, reach) {
  const spots = new Map([[focus.row, focus]]);
  const hubs = [];
  const pending = [true, false].map((isUp) => ({ spot: focus, isUp, distance: 0 }));
  for (const { spot, isUp, distance } of pending) {
    if (distance === reach || spots.size + hubs.length >= MOST_NODES) break;
    const all = [...neighbours.of(spot, isUp).values()];
    const shown = spot === focus ? all.slice(0, MOST_OWN) : all.length > HUB ? [] : all;
    if (shown.length < all.length) hubs.push({ spot, isUp });
    for (const next of shown.filter(({ row }) => !spots.has(row))) {
      spots.set(next.row, next);
      pending.push({ spot: next, isUp, distance: distance + 1 });
    }
  }
  return { spots, hubs };
}

/** Each `[from, to, labels]`. Only an element itself can tell which users take it. */
function edgesAmong(spots, neighbours) {
  return [...spots.values()].flatMap((spot) => {
    const inputs = [...neighbours.of(spot, true).values()]
      .filter(({ row }) => spots.get(row)?.index.length === 0)
      .map(({ row, labels }) => [row, spot.row, labels]);
    const users = [...(spot.index.length ? neighbours.of(spot, false).values() : [])]
      .filter(({ row }) => spots.has(row))
      .map(({ row, labels }) => [spot.row, row, labels]);
    return [...inputs, ...users];
  });
}

function spotNode(module, { row, index }, isFocus) {
  const element = index.length > 0 && module.find(`${module.name[row]}{${index}}`);
  const { text, shape, position } = element || module.placeOf(row);
  const detail = `${module.opcode.at(row)} ${module.briefly(shape)}`;
  const kind = module.callees.count(row) ? "tint-0" : module.operands.count(row) ? null : "tint-2";
  return {
    title: `%${text}`,
    detail,
    hint: [`%${text}`, detail, bytes(shape.bytes), placeText(module.source.at(row))].join("\n"),
    classes: [kind, module.isDead(position) && "dead"],
    attributes: leadsTo({ at: text }),
    isFocus,
  };
}

function restNode(module, key, title, rows) {
  const opcodes = new Set(rows.map((row) => module.opcode.at(row)));
  return {
    title,
    detail: [...opcodes].join(", "),
    hint: "List them",
    classes: ["group"],
    attributes: leadsTo({ more: key }),
  };
}
