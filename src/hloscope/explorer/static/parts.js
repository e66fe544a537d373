// The small pieces that views are put together from.

import { h } from "./dom.js";
import { baseName, place } from "./format.js";
import { leadsTo } from "./route.js";

export function link(changes, ...content) {
  return h("a", leadsTo(changes), content);
}

/** A link to a position, given as `name` or `name{1,0}`. */
export function positionLink(text, view = "instruction") {
  return h("a.mono", { ...leadsTo({ view, at: text, in: null }), title: `%${text}` }, `%${text}`);
}

/** A link to the code of a computation. */
export function computationLink(module, computation) {
  const name = module.computations.name[computation];
  const at = module.rootName(computation);
  return h("a.mono.callee", leadsTo({ view: "code", at, in: name }), `%${name}`);
}

/** A link to everything that a line of the user's program made. */
export function sourceLink(source) {
  if (!source) return null;
  const text = place(source);
  const title = source.function ? `${text} in ${source.function}` : text;
  return h("a.source", { ...leadsTo({ view: "search", q: text }), title }, baseName(text));
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), h(".aside", aside)), content);
}

export function tile(label, value, detail, changes) {
  const content = [h(".label", label), h(".value", value), h(".detail", detail)];
  return changes ? h("a.tile", leadsTo(changes), content) : h(".tile", content);
}

export function chip(text, tone) {
  return h("span.chip", { class: tone, title: text }, text);
}

export function note(...content) {
  return h("p.note", content);
}

/** What stands in for a section that could not be worked out. */
export function problem(section) {
  return h("p.note.problem", `Not available: ${section.error}`);
}

export function bar(part, whole, start = 0) {
  const share = (value) => `${whole ? (100 * value) / whole : 0}%`;
  return h("span.bar", h("span", { style: { width: share(part), marginLeft: share(start) } }));
}

/** Links that set `key` to one of `options`, which are `[value, label]`, and change `also`. */
export function choice(key, options, chosen, also = {}) {
  const option = ([value, label]) =>
    h(
      "a",
      { ...leadsTo({ ...also, [key]: value }), "aria-current": value === chosen && "true" },
      label,
    );
  return h("span.choice", options.map(option));
}
