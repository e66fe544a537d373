// The search box with its suggestions, and the view that lists every match.

import { bytesColumn, instructionColumns, numberColumn, textColumn } from "./columns.js";
import { h, replace } from "./dom.js";
import { baseName, counted, number, place } from "./format.js";
import { loadMatcher } from "./matching.js";
import { card, computationLink, note, positionLink, toCode } from "./parts.js";
import { currentState, go } from "./route.js";
import { Table } from "./table.js";

const MOST_ROWS = 8;
const MOST_COMPUTATIONS = 3;
const COMPUTATION_ROWS = 8;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** `/` or Ctrl+K goes to the box, the arrows choose, Enter opens and Escape leaves. */
export function searchBox() {
  const list = h(".suggestions", { role: "listbox", hidden: "" });
  const input = h("input", {
    type: "search",
    placeholder: "Name, argument, shape or line",
    "aria-label": "Search",
    spellcheck: "false",
    oninput: suggest,
    onfocus: enter,
    onblur: () => list.toggleAttribute("hidden", true),
    onkeydown: press,
  });
  let options = [];
  let chosen = 0;
  let left; // what had the focus before

  function enter(event) {
    left = event.relatedTarget;
    suggest();
  }

  function leave() {
    const view = document.querySelector("main > :not([hidden])");
    (left?.checkVisibility() ? left : view)?.focus({ preventScroll: true });
    input.blur();
  }

  async function suggest() {
    const { module, matcher } = await loadMatcher();
    options = suggestions(module, matcher.find(input.value), input.value);
    chosen = 0;
    draw();
  }

  function draw() {
    const option = ({ content, changes }, n) => {
      const onpointerdown = (event) => {
        event.preventDefault();
        open(changes);
      };
      return h(
        "",
        { role: "option", "aria-selected": String(n === chosen), onpointerdown },
        content,
      );
    };
    replace(list, options.map(option));
    list.hidden = !input.value.trim() || document.activeElement !== input;
  }

  function open(changes) {
    input.blur();
    go(changes);
  }

  async function press(event) {
    if (event.key === "Escape" || event.key in STEPS) event.preventDefault();
    if (event.key === "Escape") return leave();
    await loadMatcher(); // what was typed before the module was unpacked is answered first
    if (!options.length || !input.value.trim()) return;
    if (event.key === "Enter") open(options[event.shiftKey ? options.length - 1 : chosen].changes);
    if (event.key in STEPS) {
      chosen = (chosen + STEPS[event.key] + options.length) % options.length;
      draw();
    }
  }

  document.addEventListener("keydown", (event) => {
    const isShortcut = event.key === "k" && (event.ctrlKey || event.metaKey);
    if (!isShortcut && (event.key !== "/" || event.target === input)) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  return h(".search", input, h("kbd", "/"), list);
}

function suggestions(module, found, query) {
  const view = currentState().view === "code" ? "code" : "instruction";
  const option = (changes, name, kind, detail, where) => ({
    changes,
    content: [
      h("span.mono", `%${name}`),
      h("span.opcode", kind),
      h("span.mono.shape", detail),
      h("span.faint", where),
    ],
  });
  const ofPlace = ({ row, text, shape }) => {
    const where = module.arguments[row] ?? baseName(place(module.source.at(row)));
    return option({ view, at: text }, text, module.opcode.at(row), module.briefly(shape), where);
  };
  const ofComputation = (each) => {
    const size = counted(module.sizeOf(each), "instruction");
    return option(toCode(module, each), module.computations.name[each], "computation", size);
  };
  const rows = found.rows.slice(0, MOST_ROWS).map((row) => ofPlace(module.placeOf(row)));
  const computations = found.computations.slice(0, MOST_COMPUTATIONS).map(ofComputation);
  const named = [
    ...(found.element ? [ofPlace(found.element)] : []),
    ...rows.splice(0, Number(found.isRowNamed)),
    ...computations.splice(0, Number(found.isComputationNamed)),
  ];
  const count = matchCount(found);
  const all = count ? `List ${counted(count, "match", "matches")}` : "Nothing matches";
  const list = { changes: { view: "search", q: query }, content: h("b", all) };
  return [...named, ...rows, ...computations, list];
}

function matchCount({ element, rows, computations }) {
  return rows.length + computations.length + (element ? 1 : 0);
}

export async function searchView() {
  const { module, matcher } = await loadMatcher();
  const names = module.computations.name;
  const columns = [
    ...instructionColumns(module),
    bytesColumn("Size", (row) => module.shapeOf(row).bytes),
    {
      ...textColumn("In", (row) => `%${names[module.computationOf(row)]}`, 1.4, "mono"),
      optional: 3,
    },
  ];
  const list = new Table("matches", columns, [], { at: (row) => module.name[row] });
  const computationColumns = [
    {
      title: "Computation",
      value: (each) => names[each],
      cell: (each) => computationLink(module, each),
      fits: Infinity,
    },
    numberColumn("Instructions", (each) => module.sizeOf(each), number, 110),
  ];
  const computations = new Table("computations", computationColumns, [], {
    most: COMPUTATION_ROWS,
  });
  const [title, others] = [h(".title"), h("")];
  const rows = h("section.card", list.element);
  const view = { element: h(".page.fills", title, rows, others), show };
  let shown;

  function show({ q = "", at }) {
    if (q !== shown) {
      const found = matcher.find(q);
      replace(title, h("h1", counted(matchCount(found), "match", "matches")), h("p.mono", q));
      list.items = found.rows;
      computations.items = found.computations;
      rows.hidden = !found.rows.length;
      const count = found.computations.length;
      replace(
        others,
        found.element && card("Position", null, note(positionLink(found.element.text))),
        count > 0 && card("Computations", number(count), computations.element),
      );
      view.keys = found.rows.length ? list.keys : count ? computations.keys : view.element;
      shown = q;
    }
    list.select(at);
  }

  return view;
}
