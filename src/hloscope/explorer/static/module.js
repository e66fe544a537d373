// The module's columns, with look-ups between names, rows, positions and computations.
// `numbering.py` says what rows and positions are.

import { lastStartingBy, sections } from "./data.js";
import { number } from "./format.js";

const INDEX = /\{[\d,]*\}$/;

class Module {
  #rows = new Map();

  constructor({ code, reasons, domains }) {
    Object.assign(this, code);
    this.reasons = reasons;
    this.domains = domains;
    for (let row = 0; row < code.name.length; row++) this.#rows.set(code.name[row], row);
  }

  shapeOf(row) {
    return this.shapes[this.shape[row]];
  }

  computationOf(row) {
    const starts = this.computations.first_row;
    return lastStartingBy(row, starts.length - 1, (each) => starts[each]);
  }

  sizeOf(computation) {
    const starts = this.computations.first_row;
    return starts[computation + 1] - starts[computation];
  }

  rootName(computation) {
    return this.name[this.computations.root[computation]];
  }

  rowNamed(name) {
    return this.#rows.get(name);
  }

  /** Whether the instruction of `name` or `name{1,0}` is in the module. */
  has(text) {
    return this.#rows.has(text.replace(INDEX, ""));
  }

  /** The place that `name` or `name{1,0}` stands for: `{row, position, shape, index, text}`. */
  find(text = "") {
    if (!this.has(text)) return null;
    let place = this.placeOf(this.#rows.get(text.replace(INDEX, "")));
    for (const step of INDEX.exec(text)?.[0].match(/\d+/g) ?? []) {
      if (!(Number(step) < place.shape.elements?.length)) return null;
      place = this.element(place, Number(step));
    }
    return place;
  }

  placeOf(row) {
    const position = this.first_position[row];
    return { row, position, shape: this.shapeOf(row), index: [], text: this.name[row] };
  }

  /** The place of a position's number. */
  placeAt(position) {
    const starts = this.first_position;
    let place = this.placeOf(lastStartingBy(position, starts.length - 1, (row) => starts[row]));
    while (place.position !== position) {
      const offsets = this.#offsets(place.shape);
      const wanted = position - place.position;
      place = this.element(
        place,
        lastStartingBy(wanted, offsets.length, (n) => offsets[n]),
      );
    }
    return place;
  }

  /** How many of a tuple's elements are dead, from element `first` on. */
  deadElements({ position, shape }, first) {
    const offsets = this.#offsets(shape).slice(first);
    return offsets.filter((offset) => this.isDead(position + offset)).length;
  }

  element({ row, position, shape, index }, step) {
    return {
      row,
      position: position + this.#offsets(shape)[step],
      shape: this.shapes[shape.elements[step]],
      index: [...index, step],
      text: `${this.name[row]}{${[...index, step]}}`,
    };
  }

  /** How far each element's position is from the tuple's. */
  #offsets(shape) {
    let next = 1;
    shape.offsets ??= shape.elements.map((element) => {
      const own = next;
      next += this.shapes[element].nodes ?? 1;
      return own;
    });
    return shape.offsets;
  }

  isDead(position) {
    return this.reasons.first_step?.[position] < 0;
  }

  isDeadRow(row) {
    return this.isDead(this.first_position[row]);
  }

  /** A shape in a few words. */
  briefly(shape) {
    if (!shape.elements) return shape.text;
    if (shape.elements.length > 2) return `(${number(shape.elements.length)} elements)`;
    return `(${shape.elements.map((element) => this.briefly(this.shapes[element])).join(", ")})`;
  }
}

let loading;

export function loadModule() {
  loading ??= sections(["code", "reasons", "domains"]).then((found) => new Module(found));
  return loading;
}
