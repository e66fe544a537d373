// A view that is one long table of a report's records, with a card about the chosen one.

import { h, replace } from "./dom.js";
import { Table } from "./table.js";

/** `top` comes first. `explain(item)` makes the card. */
export function listing(name, top, columns, items, explain) {
  if (!items.length) return { element: h(".page", top) };
  const list = new Table(name, columns, items, { at: (each) => each.name });
  const explanation = h("");

  function show({ at }) {
    list.select(at);
    replace(explanation, explain(list.current ?? items[0]));
  }

  const element = h(".page.fills", top, h("section.card", list.element), explanation);
  return { element, show, keys: list.keys };
}
