// The frame of the page: tabs, search, and whichever view the address names.

import { callsView } from "./calls.js";
import { codeView } from "./code.js";

import { h } from "./dom.js";
import { instructionView } from "./instruction.js";
import { memoryView } from "./memory.js";
import { overviewView } from "./overview.js";
import { currentState, leadsTo } from "./route.js";
import { searchBox, searchView } from "./search.js";
import { selectionStrip, showSelection } from "./selection.js";
import { collectivesView, copiesView } from "./traffic.js";

// A view's `make` gives `{element, show}`. `show(state)`, if there is one, is called on each visit.
const VIEWS = new Map([
  ["overview", { tab: "Overview", make: overviewView }],
  ["memory", { tab: "Memory", make: memoryView }],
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

/** Views are made once and then hidden, so each keeps its scrolling, sorting and folds. */
function made(name) {
  const entry = VIEWS.get(name);
  entry.made ??= entry.make().then((view) => {
    view.element.hidden = true;
    view.element.id = `view-${name}`;
    main.append(view.element);
    return view;
  });
  return entry.made;
}

async function visit() {
  const visitNumber = ++visits;
  const state = currentState();
  const name = VIEWS.has(state.view) ? state.view : "overview";
  const [view] = await Promise.all([made(name), showSelection({ ...state, view: name })]);
  if (visitNumber !== visits) return;
  for (const each of main.children) each.hidden = each !== view.element;
  for (const [each, tab] of tabs) tab.setAttribute("aria-current", each === name);
  view.show?.(state);
  main.dataset.shown = location.hash;
}

const brand = h("a.brand", leadsTo({ view: "overview" }), "hloscope");
document.body.append(
  h("header", brand, h("nav", [...tabs.values()]), searchBox()),
  main,
  selectionStrip,
);
window.addEventListener("hashchange", visit);
try {
  await visit();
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
