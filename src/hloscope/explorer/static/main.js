// The frame of the page: tabs, search, and whichever view the address names.

import { callsView } from "./calls.js";
import { codeView } from "./code.js";
import { collectivesView } from "./collectives.js";
import { copiesView } from "./copies.js";
import { costView } from "./cost.js";
import { hasSection } from "./data.js";
import { h } from "./dom.js";
import { instructionView } from "./instruction.js";
import { memoryView } from "./memory.js";
import { overviewView } from "./overview.js";
import { address, currentState, leadsTo, onMove } from "./route.js";
import { searchBox, searchView } from "./search.js";
import { selectionStrip, showSelection } from "./selection.js";
import { sourceView } from "./source.js";
import { refreshTablesIn } from "./table.js";
import { timeView } from "./time.js";

// A view's `make` gives `{element, show, keys}`. `show(state, changes, isBack)`, if there is one,
// is called on each visit. `keys` is the element that first takes the focus, if not the whole view.
const VIEWS = new Map([
  ["overview", { tab: "Overview", make: overviewView }],
  ["memory", { tab: "Memory", make: memoryView }],
  ["cost", { tab: "Cost", make: costView }],
  ...(hasSection("time") ? [["time", { tab: "Time", make: timeView }]] : []),
  ["source", { tab: "Source", make: sourceView }],
  ["calls", { tab: "Calls", make: callsView }],
  ["code", { tab: "Code", make: codeView }],
  ["instruction", { tab: "Instruction", make: instructionView }],
  ["collectives", { tab: "Collectives", make: collectivesView }],
  ["copies", { tab: "Copies", make: copiesView }],
  ["search", { make: searchView }],
]);

const main = h("main");
const tabs = new Map(
  [...VIEWS]
    .filter(([, { tab }]) => tab)
    .map(([view, { tab }]) => [view, h("a", leadsTo({ view }), tab)]),
);
let visits = 0;

/** Views are made once and then hidden, so each keeps its scrolling and folds. */
function made(name) {
  const entry = VIEWS.get(name);
  entry.made ??= entry.make().then((view) => {
    Object.assign(view.element, { hidden: true, id: `view-${name}`, tabIndex: -1 });
    view.element.addEventListener("focusin", ({ target }) => {
      if (target !== view.element) view.focused = target.closest(".rows") ?? target;
    });
    main.append(view.element);
    return view;
  });
  return entry.made;
}

async function visit(changes, isBack) {
  const visitNumber = ++visits;
  const state = currentState();
  const name = VIEWS.has(state.view) ? state.view : "overview";
  const [view] = await Promise.all([made(name), showSelection({ ...state, view: name })]);
  if (visitNumber !== visits) return;
  const isOpened = view.element.hidden || "view" in changes;
  for (const each of main.children) each.hidden = each !== view.element;
  for (const [each, tab] of tabs) tab.setAttribute("aria-current", each === name);
  refreshTablesIn(view.element);
  view.show?.(state, changes, isBack);
  keepFocus(view, isOpened);
  main.dataset.shown = address();
}

/** Keys go to a view that was just opened, or that has lost its focus, and go where they were. */
function keepFocus({ element, keys = element, focused }, isOpened) {
  const active = document.activeElement;
  // In a notebook, the page must not take the focus away from a cell.
  if (!document.hasFocus() || active.matches("input")) return;
  const isLost = active === document.body || !active.checkVisibility();
  const target = focused?.checkVisibility() ? focused : keys;
  if (isLost || (isOpened && !element.contains(active))) target.focus({ preventScroll: true });
}

const brand = h("a.brand", leadsTo({ view: "overview" }), "hloscope");
document.body.append(
  h("header", brand, h("nav", [...tabs.values()]), searchBox()),
  main,
  selectionStrip,
);
onMove(visit);
try {
  await visit(currentState());
  for (const name of VIEWS.keys()) {
    // The other views are made while the browser has nothing to paint and no click to answer.
    await new Promise((resume) =>
      (window.requestIdleCallback ?? setTimeout)(resume, { timeout: 200 }),
    );
    await made(name);
  }
  main.dataset.ready = "";
} catch (error) {
  const message = `The page cannot be read. The file is damaged, or the browser too old. (${error})`;
  main.before(h("p.note.problem.failure", message));
  throw error;
}
