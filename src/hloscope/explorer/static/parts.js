// The small pieces that views are put together from.

import { h } from "./dom.js";
import { baseName, number, place } from "./format.js";
import { leadsTo } from "./route.js";

const FEW = 3;
const GAP = 14; // pixels between cards

export function link(changes, ...content) {
  return h("a", leadsTo(changes), content);
}

/** A link to a position, given as `name` or `name{1,0}`. */
export function positionLink(text, view = "instruction") {
  return h("a.mono", { ...leadsTo({ view, at: text }), title: `%${text}` }, `%${text}`);
}

/** The changes that open a position's page at one of its lists, such as "callers". */
export function toList(at, more) {
  return { view: "instruction", at, more };
}

/** The changes that open the code of a computation. */
export function toCode(module, computation) {
  const name = module.computations.name[computation];
  return { view: "code", at: module.rootName(computation), in: name };
}

export function computationLink(module, computation) {
  const name = `%${module.computations.name[computation]}`;
  return h("a.mono.callee", leadsTo(toCode(module, computation)), name);
}

/** The changes that open Memory on everything at the peak, whatever it last showed. */
export function toMemory(changes = {}) {
  return { view: "memory", space: "main", t: null, only: null, zoom: null, ...changes };
}

/** The changes that narrow Memory to one group of the report's `by_source`. */
export function toMemoryOf(group) {
  return toMemory({ by: "source", zoom: JSON.stringify([group]) });
}

/** A link to a line of the user's program. A guess `isNear`. */
export function sourceLink(source, isNear = false) {
  if (!source) return null;
  const where = source.function ? `${place(source)} in ${source.function}` : place(source);
  const title = isNear ? `It has no line of its own. The nearest is ${where}` : where;
  const attributes = { ...leadsTo({ view: "source", line: place(source) }), title };
  return h("a.source", attributes, isNear && "near ", baseName(place(source)));
}

/** A report's headline, facts and caveats, in the terminal's words. */
export function lead({ digest }) {
  const facts = digest.facts.map((text) => h("p", text));
  return [h(".title", h("h1", digest.headline), facts), caveats(digest)];
}

/** The caveats of some digests, each once. */
export function caveats(...digests) {
  const texts = [...new Set(digests.flatMap((digest) => digest?.caveats ?? []))];
  const items = texts.map((text) => h("li", text));
  return items.length > 0 && h("ul.caveats", items);
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), h(".aside", aside)), content);
}

/** Scrolls to a card, just far enough, and gives the focus to its list if it has one. */
export function reveal(element) {
  if (!element) return;
  const [own, view] = [element, element.closest(".page")].map((e) => e.getBoundingClientRect());
  if (own.top < view.top) scrollToTop(element);
  else if (own.bottom > view.bottom)
    scrollToTop(element, Math.max(0, view.height - own.height - 2 * GAP));
  if (document.hasFocus()) element.querySelector(".rows")?.focus({ preventScroll: true });
}

/** Scrolls only the view. `scrollIntoView` would also scroll a notebook around the page. */
export function scrollToTop(element, offset = 0) {
  const view = element.closest(".page");
  const below = element.getBoundingClientRect().top - view.getBoundingClientRect().top;
  view.scrollTop += below - GAP - offset;
}

/** `hedge` is a word such as "about", for a figure that is not exact. */
export function tile({ label, hedge, value, detail, changes }) {
  const figure = h(".value", Boolean(hedge) && h("small", `${hedge} `), value);
  const content = [h(".label", label), figure, h(".detail", detail)];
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

/** A whole view that has nothing but that. */
export function failedView(title, section) {
  return { element: h(".page", card(title, null, problem(section))) };
}

/** The first few of some links, and a button that shows the others. */
export function firstFew(links) {
  const rest = links.slice(FEW);
  const unfold = ({ target }) => {
    target.replaceWith(...rest);
    rest[0].focus({ preventScroll: true });
  };
  const more =
    rest.length > 0 && h("button", { onclick: unfold }, `and ${number(rest.length)} more`);
  return [links.slice(0, FEW), more];
}

/** A finding or a saving: a figure and a kind, beside what it says and where that comes from. */
export function advice(figure, kind, content, { positions, sources }, linkTo = positionLink) {
  const links = firstFew(positions.map((name) => linkTo(name)));
  const causes = [sources.map((each) => sourceLink(each)), links];
  return h(".finding", h("b.number", figure), h("", kind), h("", content, h(".causes", causes)));
}

export function bar(part, whole, start = 0) {
  const share = (value) => `${whole ? (100 * value) / whole : 0}%`;
  return h("span.bar", h("span", { style: { width: share(part), marginLeft: share(start) } }));
}

/** One bar of `parts`, which are `[name, size]`. Each has the tint of its place in the list. */
export function stackedBar(parts, whole, format) {
  const piece = ([name, size], n) => {
    const style = { width: `${(100 * size) / whole}%` };
    return size > 0 && h(`span.tint-${n}`, { style, title: `${name} ${format(size)}` });
  };
  return h("span.stacked", parts.map(piece));
}

/** What the tints of a `stackedBar` mean. An absent name is skipped. */
export function legend(names) {
  return names.map((name, n) => name && h(`span.swatch.tint-${n}`, name));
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
