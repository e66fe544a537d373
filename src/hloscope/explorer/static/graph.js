// Draws a layered graph of boxes, in a frame that scrolls and can be dragged.

import { h, svg } from "./dom.js";
import { clipped } from "./format.js";
import { layOut } from "./layout.js";

const BOX = { width: 184, height: 42, gapX: 60, gapY: 10 };
const MARGIN = 14;
const SMALLEST_SCALE = 0.72;
const TITLE_LENGTH = 24;
const DETAIL_LENGTH = 30;

/**
 * A node is `{title, detail, hint, classes, attributes, isFocus}`, where the attributes are those
 * of its link. An edge is `{from, to, label, classes}`. The frame is `tallest` pixels high
 * at most. The drawing shrinks a little to fit, and otherwise opens on the focus.
 */
export function drawGraph(nodes, edges, tallest) {
  const size = layOut(nodes, edges, BOX);
  const [width, height] = [size.width + 2 * MARGIN, size.height + 2 * MARGIN];
  const arriving = (node) => edges.filter((edge) => edge.to === node && edge.label).length;
  const drawn = edges.map((edge) => drawEdge(edge, Boolean(edge.label) && arriving(edge.to) > 1));
  const boxes = nodes.map((node) => {
    const touching = drawn.filter((_, n) => edges[n].from === node || edges[n].to === node);
    return drawNode(node, touching);
  });
  const viewBox = `${-MARGIN} ${-MARGIN} ${width} ${height}`;
  const widest = width * Math.min(1, (tallest - 2) / height);
  const style = { width: `clamp(${width * SMALLEST_SCALE}px, 100%, ${widest}px)` };
  const frame = h(".graph", { onpointermove: drag }, svg("svg", { viewBox, style }, drawn, boxes));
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

function drag(event) {
  if (event.buttons === 1 && event.pointerType === "mouse") {
    event.currentTarget.scrollBy(-event.movementX, -event.movementY);
  }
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
function drawEdge({ from, to, points, label, classes = [] }, isEndCrowded) {
  const parts = points.map(([x, y], place) => {
    if (place % 2 === 0) return `${place ? "L" : "M"}${x} ${y}`;
    const [lastX, lastY] = points[place - 1];
    const middle = (x + lastX) / 2;
    return `C${middle} ${lastY} ${middle} ${y} ${x} ${y}`;
  });
  const [[startX, startY], [endX, endY]] = [points[0], points.at(-1)];
  const spot = isEndCrowded
    ? { x: startX + 4, y: startY - 4 }
    : { x: endX - 7, y: endY - 4, "text-anchor": "end" };
  return svg(
    "g.edge",
    { class: [...classes, (from.isFocus || to.isFocus) && "near"] },
    svg("path", { d: parts.join("") }),
    svg("path.arrow", { d: `M${endX} ${endY}l-6 -3v6z` }),
    Boolean(label) && svg("text", spot, clipped(label, 9)),
  );
}
