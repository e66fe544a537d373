// Finds instructions by name, opcode, shape or source line. Every word must match one of those.

import { place } from "./format.js";

const EXACT = 2;
const PART = 1;

export class Matcher {
  #module;
  #names;
  #shapes;
  #sources;
  #order;

  constructor(module) {
    this.#module = module;
    this.#names = module.name.map((name) => name.toLowerCase());
    this.#shapes = module.shapes.map(
      (shape) => (shape.text ?? "") + (shape.layout ?? "").toLowerCase(),
    );
    this.#sources = module.source.distinct.map((source) =>
      source ? [place(source).toLowerCase(), source.function.toLowerCase()] : ["", ""],
    );
    this.#order = mostTellingFirst(module);
  }

  /** The rows that match: exact names first, then exact opcodes, then the rest. */
  rows(query) {
    const words = query.toLowerCase().replace(/,\s+/g, ",").split(/\s+/).filter(Boolean);
    if (!words.length) return [];
    const tests = words.map((word) => this.#test(word.replace(/^%/, "")));
    const exact = words.length === 1 && words[0].replace(/^%/, "");
    const [named, best, others] = [[], [], []];
    for (const row of this.#order) {
      let grade = EXACT;
      for (let n = 0; grade && n < tests.length; n++) grade = Math.min(grade, tests[n](row));
      if (grade) (this.#names[row] === exact ? named : grade === EXACT ? best : others).push(row);
    }
    return named.concat(best, others);
  }

  /** A function that grades a row. Opcodes, shapes and lines are each looked at once. */
  #test(word) {
    const { opcode, shape, shapes, source } = this.#module;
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
    return (row) =>
      Math.max(opcodes[opcode.picks[row]], inShape[shape[row]], lines[source.picks[row]]) ||
      +this.#names[row].includes(word);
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
