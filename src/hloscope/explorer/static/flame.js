// A flame graph: sizes summed along paths of names, the outermost on top.
// A name may have a place after a newline, which tells two calls of one function apart.

import { h } from "./dom.js";
import { baseName, counted, groupName, nthTint, number, percent, place } from "./format.js";
import { leadsTo } from "./route.js";

const ROW_HEIGHT = 23;
const DOMINANT = 0.6;
// Shares of the width: what a frame needs to be drawn, to be named and divided, and to say its
// size.
const THINNEST = 0.0025;
const NAMED = 0.025;
const SIZED = 0.08;

/** The tree of some `[path, size]`. */
export function treeOfPaths(items) {
  const root = emptyFrame("all");
  for (const [path, size] of items) {
    const frames = [root];
    for (const name of path) frames.push(childOf(frames.at(-1), name));
    for (const frame of frames) {
      frame.size += size;
      frame.count += 1;
    }
  }
  return root;
}

/** The tree of a report's `by_stack`, whose groups each include those below them. */
export function treeOfGroups(groups, sizeOf, total) {
  const above = [{ ...emptyFrame("all"), size: total }];
  for (const group of groups) {
    const [source] = group.sources;
    const name = source ? `${group.name}\n${place(source)}` : group.name;
    above[group.depth + 1] = childOf(above[group.depth], name);
    above[group.depth + 1].size += sizeOf(group);
  }
  return above[0];
}

/** The path that a frame put in the address. */
export function zoomIn(text) {
  try {
    return JSON.parse(text).map(String);
  } catch {
    return []; // none, or a damaged address
  }
}

/**
 * Draws the frames below `zoom`, a path, with the frames above it at full width. A click on a frame
 * puts its path under `key` in the address. The tree is grouped `by` something, its sizes have a
 * `format`, and it may count a `noun`.
 */
export function drawFlame(root, zoom, options) {
  const above = [root];
  for (const name of zoom) above.push(above.at(-1).children.get(name) ?? emptyFrame(name));
  const placed = above.map((frame, depth) => ({
    frame,
    path: zoom.slice(0, depth),
    left: 0,
    width: 1,
  }));
  const tones = { used: -1 };
  const pending = [placed.at(-1)];
  for (const parent of pending) {
    const children = placeChildren(parent, tones);
    pending.push(...children.filter(({ frame, width }) => !frame.isRest && width > NAMED));
    placed.push(...children);
  }
  const depth = placed.reduce((most, { path }) => Math.max(most, path.length), 0);
  const style = { height: `${(depth + 1) * ROW_HEIGHT}px` };
  const frames = placed.map((each) => drawFrame(each, root.size, options));
  return h(".flame", h("", { style }, frames));
}

function emptyFrame(name) {
  return { name, size: 0, count: 0, children: new Map() };
}

function childOf({ children }, name) {
  if (!children.has(name)) children.set(name, emptyFrame(name));
  return children.get(name);
}

/** Largest first. Those too thin to see become one frame. */
function placeChildren({ frame, path, left, width: room, tone }, tones) {
  const children = [...frame.children.values()].sort((a, b) => b.size - a.size);
  const sum = (frames, key) => frames.reduce((total, child) => total + child[key], 0);
  // The least times of some parts can add up to more than that of their whole.
  const scale = room / Math.max(frame.size, sum(children, "size"));
  const shown = children.filter((child) => child.size * scale > THINNEST);
  const thin = children.slice(shown.length);
  if (sum(thin, "size") * scale > THINNEST) {
    const name = `${number(thin.length)} smaller`;
    shown.push({ name, size: sum(thin, "size"), count: sum(thin, "count"), isRest: true });
  }
  let next = left;
  return shown.map((child) => {
    const width = child.size * scale;
    next += width;
    // A colour starts where the whole divides, and all that is below shares it.
    const own = tone ?? (width < DOMINANT ? nthTint(++tones.used) : undefined);
    return { frame: child, path: [...path, child.name], left: next - width, width, tone: own };
  });
}

function drawFrame({ frame, path, left, width, tone }, total, { key, by, format, noun }) {
  const [name, where] = [groupName(frame.name, by), frame.name.split("\n")[1]];
  const figures = [
    format(frame.size),
    percent(frame.size, total),
    noun && counted(frame.count, noun),
  ];
  const attributes = {
    ...(!frame.isRest && leadsTo({ [key]: path.length ? JSON.stringify(path) : null })),
    class: !frame.isRest && tone,
    title: `${frame.name || name}\n${figures.filter(Boolean).join(", ")}`,
    tabindex: width <= NAMED && -1,
    style: {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${path.length * ROW_HEIGHT}px`,
    },
  };
  const details = [format(frame.size), where && baseName(where)].filter(Boolean);
  return h(
    frame.isRest ? "span.frame" : "a.frame",
    attributes,
    width > NAMED && name,
    width > SIZED && details.map((text) => h("span", text)),
  );
}
