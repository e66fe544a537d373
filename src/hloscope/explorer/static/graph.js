// Draws a layered graph of boxes, in a frame that scrolls and can be dragged.

import { h, svg } from "./dom.js";
import { clipped } from "./format.js";
import { layOut } from "./layout.js";

const BOX = { width: 184, height: 42, gapX: 76, gapY: 10 };
const MARGIN = 14;
const SMALLEST_SCALE = 0.72;
const TITLE_LENGTH = 24;
const DETAIL_LENGTH = 30;
const LABEL_LENGTH = 11;
const LEAN = 8; // pixels that a label follows its edge, up or down
const SLIP = 4; // pixels that the pointer may move during a click

/**
 * A node is `{title, detail, hint, classes, attributes, isFocus}`, where the attributes are those
 * of its link. An edge is `{from, to, label, classes}`. The frame is `tallest` pixels high
 * at most. The drawing shrinks a little to fit, and otherwise opens on the focus.
 */
export function drawGraph(nodes, edges, tallest) {
  const size = layOut(nodes, edges, BOX);
  const [width, height] = [size.width + 2 * MARGIN, size.height + 2 * MARGIN];
  const drawn = edges.map(drawEdge);
  const boxes = nodes.map((node) => {
    const touching = drawn.filter((_, n) => edges[n].from === node || edges[n].to === node);
    return drawNode(node, touching);
  });
  const viewBox = `${-MARGIN} ${-MARGIN} ${width} ${height}`;
  const widest = width * Math.min(1, (tallest - 2) / height);
  const style = { width: `clamp(${width * SMALLEST_SCALE}px, 100%, ${widest}px)` };
  const frame = h(".graph", svg("svg", { viewBox, style }, drawn, boxes));
  scrollByDragging(frame);
  frame.style.maxHeight = `${tallest}px`;
  const focus = nodes.find((node) => node.isFocus) ?? nodes[0];
  const opening = new ResizeObserver(() => {
    frame.scrollLeft = ((focus.x + MARGIN) / width) * frame.scrollWidth - frame.clientWidth / 2;
    frame.scrollTop = ((focus.y + MARGIN) / height) * frame.scrollHeight - frame.clientHeight / 2;
    opening.disconnect();
  });
  opening.observe(frame);
  return frame;
}

/** A drag that starts on a box scrolls like any other, and does not follow the box's link. */
function scrollByDragging(frame) {
  let moved = 0;
  frame.addEventListener("pointerdown", () => {
    moved = 0;
  });
  frame.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    moved += Math.abs(event.movementX) + Math.abs(event.movementY);
    frame.scrollBy(-event.movementX, -event.movementY);
  });
  frame.addEventListener("dragstart", (event) => event.preventDefault());
  const swallow = (event) => {
    if (moved <= SLIP || !event.detail) return; // a click by key has no detail
    event.preventDefault();
    event.stopPropagation();
  };
  frame.addEventListener("click", swallow, { capture: true });
}

function drawNode(node, edges) {
  const light = (isLit) => () => {
    for (const edge of edges) edge.classList.toggle("lit", isLit);
  };
  const attributes = {
    ...node.attributes,
    class: [...node.classes, node.isFocus && "focus"],
    transform: `translate(${node.x - BOX.width / 2} ${node.y - BOX.height / 2})`,
    onpointerenter: light(true),
    onpointerleave: light(false),
  };
  return svg(
    "a.node",
    attributes,
    svg("title", node.hint ?? node.title),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text.title", { x: 9, y: 17 }, clipped(node.title, TITLE_LENGTH)),
    svg("text.detail", { x: 9, y: 33 }, clipped(node.detail, DETAIL_LENGTH)),
  );
}

/** The points alternate: a curve across each gap, then a straight line through a layer. */
function drawEdge({ from, to, points, label, classes = [] }) {
  const parts = points.map(([x, y], place) => {
    if (place % 2 === 0) return `${place ? "L" : "M"}${x} ${y}`;
    const [lastX, lastY] = points[place - 1];
    const middle = (x + lastX) / 2;
    return `C${middle} ${lastY} ${middle} ${y} ${x} ${y}`;
  });
  // Edges that share a tuple are furthest apart at their other ends, so the label goes there.
  const [endX, endY] = points.at(-1);
  const isAtStart = label?.startsWith("→");
  const [[x, y], [, nextY]] = isAtStart ? points : points.slice(-2).reverse();
  const spot = {
    x: isAtStart ? x + 5 : x - 8,
    y: y + Math.max(-LEAN, Math.min(LEAN, (nextY - y) / 6)) + 3,
    "text-anchor": isAtStart ? "start" : "end",
  };
  return svg(
    "g.edge",
    { class: [...classes, (from.isFocus || to.isFocus) && "near"] },
    svg("path", { d: parts.join("") }),
    svg("path.arrow", { d: `M${endX} ${endY}l-6 -3v6z` }),
    Boolean(label) && svg("text", spot, svg("title", label), clipped(label, LABEL_LENGTH)),
  );
}
