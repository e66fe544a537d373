// Finds what a query names. Each word must match an instruction's name, opcode, shape, argument,
// source line or stack. The whole query may also name a position, or be part of a computation's
// name.

import { range } from "./data.js";
import { place } from "./format.js";
import { loadModule } from "./module.js";

const EXACT = 2;
const PART = 1;

let loading;

/** Gives `{module, matcher}`. */
export function loadMatcher() {
  loading ??= loadModule().then((module) => ({ module, matcher: new Matcher(module) }));
  return loading;
}

class Matcher {
  #module;
  #names;
  #arguments;
  #computations;
  #shapes;
  #sources;
  #stacks;
  #order;

  constructor(module) {
    const lowered = (name) => name.toLowerCase();
    this.#module = module;
    this.#names = module.name.map(lowered);
    this.#arguments = new Map(
      Object.entries(module.arguments).map(([row, name]) => [Number(row), lowered(name)]),
    );
    this.#computations = module.computations.name.map(lowered);
    this.#shapes = module.shapes.map((shape) => (shape.text ?? "") + lowered(shape.layout ?? ""));
    this.#sources = module.source.distinct.map((source) =>
      source ? [place(source), source.function].map(lowered) : ["", ""],
    );
    this.#stacks = module.stack.distinct.map((frames) =>
      lowered(`\n${frames.map((frame) => `${place(frame)}\n${frame.function}\n`).join("")}`),
    );
    this.#order = mostTellingFirst(module);
  }

  /**
   * Gives the `element` of a tuple that the query names, and the `rows` and `computations` that
   * match, the best first. `isRowNamed` and `isComputationNamed` say that the first has just that
   * name.
   */
  find(query) {
    const joined = query.trim().replace(/,\s+/g, ",");
    const words = joined
      .toLowerCase()
      .split(/\s+/)
      .map((word) => word.replace(/^%/, ""))
      .filter(Boolean);
    const only = words.length === 1 ? words[0] : null;
    const position = this.#module.find(joined.replace(/^%/, "").replace(/\{\}$/, ""));
    const element = position?.index.length ? position : null;
    const rows = this.#rows(words, only);
    if (position && !element && !rows.length) rows.push(position.row);
    const names = this.#computations;
    const having = only ? range(names.length).filter((each) => names[each].includes(only)) : [];
    const named = having.filter((each) => names[each] === only);
    return {
      element,
      rows,
      computations: [...new Set([...named, ...having])],
      isRowNamed: rows.length > 0 && this.#isNamed(rows[0], only),
      isComputationNamed: named.length > 0,
    };
  }

  /** The rows that come from just this line, and then those that it leads to by calls. */
  rowsOfLine({ file, line }) {
    const { source, stack } = this.#module;
    const isIt = (each) => each?.line === line && each.file === file;
    const isOwn = source.distinct.map(isIt);
    const isAbove = stack.distinct.map((frames) => frames.some(isIt));
    const own = this.#order.filter((row) => isOwn[source.picks[row]]);
    return own.concat(
      this.#order.filter((row) => isAbove[stack.picks[row]] && !isOwn[source.picks[row]]),
    );
  }

  /** Exact names first, then exact opcodes, shapes and lines, then the rest. */
  #rows(words, only) {
    if (!words.length) return [];
    const tests = words.map((word) => this.#test(word));
    const [named, best, others] = [[], [], []];
    for (const row of this.#order) {
      let grade = EXACT;
      for (let n = 0; grade && n < tests.length; n++) grade = Math.min(grade, tests[n](row));
      if (grade) (this.#isNamed(row, only) ? named : grade === EXACT ? best : others).push(row);
    }
    return named.concat(best, others);
  }

  #isNamed(row, word) {
    return this.#names[row] === word || this.#arguments.get(row) === word;
  }

  /** A function that grades a row. Opcodes, shapes, lines and stacks are each looked at once. */
  #test(word) {
    const { opcode, shape, shapes, source, stack } = this.#module;
    const opcodes = opcode.distinct.map((each) => (each === word ? EXACT : +each.includes(word)));
    // Elements come before their tuples in the table.
    const inShape = [];
    for (const [n, { elements }] of shapes.entries()) {
      const own = this.#shapes[n].includes(word) ? (word.includes("[") ? EXACT : PART) : 0;
      inShape.push(elements ? +elements.some((element) => inShape[element]) : own);
    }
    const isLine = /:\d+$/.test(word); // model.py:4 is not model.py:42
    const lines = this.#sources.map(([line, name]) =>
      isLine ? EXACT * line.endsWith(word) : +(line.includes(word) || name.includes(word)),
    );
    // Further up the stack, only a whole line, file or function counts. A part would match
    // everything.
    const whole = isLine ? `${word}\n` : word.endsWith(".py") ? `${word}:` : `\n${word}\n`;
    const stacks = this.#stacks.map((text) => +text.includes(whole));
    return (row) =>
      Math.max(opcodes[opcode.picks[row]], inShape[shape[row]], lines[source.picks[row]]) ||
      stacks[stack.picks[row]] ||
      +(this.#names[row].includes(word) || (this.#arguments.get(row)?.includes(word) ?? false));
  }
}

/** The large arrays outside fusions first, and tuples after arrays. A bucket sort. */
function mostTellingFirst(module) {
  const { first_row: starts, is_embedded: isEmbedded } = module.computations;
  const buckets = [0, 1].map(() => module.shapes.map(() => []));
  for (const [computation, isInside] of isEmbedded.entries()) {
    for (let row = starts[computation]; row < starts[computation + 1]; row++) {
      buckets[+isInside][module.shape[row]].push(row);
    }
  }
  const size = (n) => (module.shapes[n].elements ? 0 : module.shapes[n].bytes);
  const bySize = [...module.shapes.keys()].sort((a, b) => size(b) - size(a));
  return buckets.flatMap((byShape) => bySize.flatMap((n) => byShape[n]));
}
