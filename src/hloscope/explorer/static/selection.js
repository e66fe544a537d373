// The strip along the bottom, which shows the selection in every view that does not spell it out.

import { h, replace } from "./dom.js";
import { loadModule } from "./module.js";
import { link, sourceLink } from "./parts.js";
import { instructionText } from "./syntax.js";

const MOST_LISTED = 12;

export const selectionStrip = h("footer", { hidden: "" });

export async function showSelection({ view, at }) {
  const module = at && (await loadModule());
  const place = at && module.find(at);
  selectionStrip.hidden = !at || (view === "instruction" && Boolean(place));
  if (selectionStrip.hidden) return;
  const clear = link({ at: null }, "Clear");
  if (!place) {
    replace(selectionStrip, h("p.note.problem", `This module has no %${at}.`), h("nav", clear));
    return;
  }
  const text = instructionText(module, place.row, { view, most: MOST_LISTED });
  const links = [
    sourceLink(module.source.at(place.row)),
    link({ view: "instruction" }, "Inspect"),
    view !== "code" && link({ view: "code", at }, "Code"),
    clear,
  ];
  replace(selectionStrip, h("pre.hlo", text), h("nav", links));
}
