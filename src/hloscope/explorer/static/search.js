// The search box with its suggestions, and the view that lists every match.

import { h, replace } from "./dom.js";
import { baseName, counted, place } from "./format.js";
import { Matcher } from "./matching.js";
import { loadModule } from "./module.js";
import { currentState, go } from "./route.js";
import { bytesColumn, instructionColumns, Table, textColumn } from "./table.js";

const MOST_SUGGESTED = 10;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

let preparing;

function prepare() {
  preparing ??= loadModule().then((module) => ({ module, matcher: new Matcher(module) }));
  return preparing;
}

/** `/` or Ctrl+K goes to the box, the arrows choose, Enter opens and Escape leaves. */
export function searchBox() {
  const list = h(".suggestions", { role: "listbox", hidden: "" });
  const input = h("input", {
    type: "search",
    placeholder: "Name, opcode, shape or line",
    "aria-label": "Search",
    spellcheck: "false",
    oninput: suggest,
    onfocus: suggest,
    onblur: () => list.toggleAttribute("hidden", true),
    onkeydown: press,
  });
  let options = [];
  let chosen = 0;

  async function suggest() {
    const { module, matcher } = await prepare();
    options = suggestions(module, matcher.rows(input.value), input.value);
    chosen = 0;
    draw();
  }

  function draw() {
    const option = ({ content, changes }, n) => {
      const onpointerdown = () => open(changes);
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
    if (event.key === "Escape") input.blur();
    if (event.key in STEPS) event.preventDefault();
    await prepare(); // what was typed before the module was unpacked is answered first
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

function suggestions(module, rows, query) {
  const view = currentState().view === "code" ? "code" : "instruction";
  const found = rows.slice(0, MOST_SUGGESTED).map((row) => ({
    changes: { view, at: module.name[row], in: null },
    content: [
      h("span.mono", `%${module.name[row]}`),
      h("span.opcode", module.opcode.at(row)),
      h("span.mono.shape", module.briefly(module.shapeOf(row))),
      h("span.faint", baseName(place(module.source.at(row)))),
    ],
  }));
  const all = rows.length ? `List ${counted(rows.length, "match", "matches")}` : "Nothing matches";
  return [...found, { changes: { view: "search", q: query }, content: h("b", all) }];
}

export async function searchView() {
  const { module, matcher } = await prepare();
  const columns = [
    ...instructionColumns(module),
    bytesColumn("Size", (row) => module.shapeOf(row).bytes),
    textColumn(
      "In",
      (row) => `%${module.computations.name[module.computationOf(row)]}`,
      1.4,
      "mono",
    ),
  ];
  const list = new Table(columns, [], { at: (row) => module.name[row] });
  const title = h(".title");
  let shown;

  function show({ q = "", at }) {
    if (q !== shown) {
      const rows = matcher.rows(q);
      replace(title, h("h1", counted(rows.length, "match", "matches")), h("p.mono", q));
      list.items = rows;
      shown = q;
    }
    list.select(at);
  }

  return { element: h(".page.fills", title, h("section.card", list.element)), show };
}
