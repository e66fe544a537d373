// A flame graph: sizes summed along paths of names, the outermost on top.

import { h } from "./dom.js";
import { bytes, counted, nthTint, number, percent } from "./format.js";
import { leadsTo } from "./route.js";

const ROW_HEIGHT = 23;
const DOMINANT = 0.6;
// Shares of the width: what a frame needs to be drawn, to be named and divided, and to say its size.
const THINNEST = 0.0025;
const NAMED = 0.025;
const SIZED = 0.08;

/**
 * Draws the frames below `zoom`, a path, with the frames above it at full width.
 * Each item is `{path, bytes}`. A click on a frame puts its path in the address.
 */
export function drawFlame(items, zoom) {
  const root = sumUp(items);
  const above = [root];
  for (const name of zoom) above.push(above.at(-1).children.get(name) ?? emptyFrame(name));
  const whole = above.at(-1).bytes;
  const placed = above.map((frame, depth) => ({
    frame,
    path: zoom.slice(0, depth),
    left: 0,
    width: 1,
  }));
  const tones = { used: -1 };
  const pending = [placed.at(-1)];
  for (const parent of pending) {
    const children = placeChildren(parent, whole, tones);
    pending.push(...children.filter(({ frame, width }) => !frame.isRest && width > NAMED));
    placed.push(...children);
  }
  const depth = placed.reduce((most, { path }) => Math.max(most, path.length), 0);
  const style = { height: `${(depth + 1) * ROW_HEIGHT}px` };
  return h(
    ".flame",
    h(
      "",
      { style },
      placed.map((each) => drawFrame(each, root.bytes)),
    ),
  );
}

function emptyFrame(name) {
  return { name, bytes: 0, count: 0, children: new Map() };
}

function sumUp(items) {
  const root = emptyFrame("all");
  for (const item of items) {
    const frames = [root];
    for (const name of item.path) {
      const { children } = frames.at(-1);
      if (!children.has(name)) children.set(name, emptyFrame(name));
      frames.push(children.get(name));
    }
    for (const frame of frames) {
      frame.bytes += item.bytes;
      frame.count += 1;
    }
  }
  return root;
}

/** Largest first. Those too thin to see become one frame. */
function placeChildren({ frame, path, left, tone }, whole, tones) {
  const children = [...frame.children.values()].sort((a, b) => b.bytes - a.bytes);
  const shown = children.filter((child) => child.bytes > whole * THINNEST);
  const thin = children.slice(shown.length);
  const sum = (key) => thin.reduce((total, child) => total + child[key], 0);
  if (sum("bytes") > whole * THINNEST) {
    shown.push({
      name: `${number(thin.length)} smaller`,
      bytes: sum("bytes"),
      count: sum("count"),
      isRest: true,
    });
  }
  let next = left;
  return shown.map((child) => {
    const width = child.bytes / whole;
    next += width;
    // A colour starts where the memory divides, and all that is below shares it.
    const own = tone ?? (width < DOMINANT ? nthTint(++tones.used) : undefined);
    return { frame: child, path: [...path, child.name], left: next - width, width, tone: own };
  });
}

function drawFrame({ frame, path, left, width, tone }, total) {
  const size = bytes(frame.bytes);
  const target = frame.isRest ? path.slice(0, -1) : path;
  const attributes = {
    ...leadsTo({ zoom: target.length ? JSON.stringify(target) : null }),
    class: !frame.isRest && tone,
    title: `${frame.name}\n${size}, ${percent(frame.bytes, total)}, ${counted(frame.count, "buffer")}`,
    style: {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${path.length * ROW_HEIGHT}px`,
    },
  };
  return h("a.frame", attributes, width > NAMED && frame.name, width > SIZED && h("span", size));
}
