// Builds elements. A string child always becomes a text node, so module text is never markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("td.number.dim", {title, onclick, style}, ...children)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

/** Like `h`, for SVG. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

/**
 * Replaces the children. As in `h`, lists are flattened, and `null` and `false` are skipped.
 * If the focus was inside, it goes to the same element in the new ones, or else to one around them.
 */
export function replace(element, ...children) {
  const active = document.activeElement;
  const path = active !== element && element.contains(active) && pathTo(active, element);
  element.replaceChildren();
  append(element, children);
  if (!path) return;
  const twin = active.isConnected ? active : path.reduce((up, n) => up?.children[n], element);
  if (twin?.textContent === active.textContent) twin.focus({ preventScroll: true });
  if (document.activeElement !== twin)
    element.closest("[tabindex]")?.focus({ preventScroll: true });
}

function pathTo(inner, outer) {
  const path = [];
  for (let each = inner; each !== outer; each = each.parentElement) {
    path.unshift([...each.parentElement.children].indexOf(each));
  }
  return path;
}

function fill(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name === "class") element.classList.add(...[value].flat().filter(Boolean));
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  append(element, rest);
  return element;
}

function append(element, children) {
  for (const child of children.flat(Infinity)) {
    if (isPresent(child)) element.append(child);
  }
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

/** The items with `separator` between them. */
export function joined(items, separator) {
  return items.flatMap((item, place) => (place ? [separator, item] : [item]));
}
