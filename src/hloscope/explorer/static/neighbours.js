// The neighbours of an instruction, or of one element of its tuple, within its computation.
// A *spot* is `{row, index}`. With an index, only what carries that element is its neighbour.

export class Neighbours {
  #module;
  #isFolded;
  #known = new Map();
  #slots = new Map();

  /** A row that `isFolded` is passed over, and becomes part of a label. */
  constructor(module, isFolded) {
    this.#module = module;
    this.#isFolded = isFolded;
  }

  /** A map from the row of each input, or else each user, to its spot with the edge's `labels`. */
  of(spot, isUp) {
    const key = `${isUp} ${spot.row} ${spot.index}`;
    if (!this.#known.has(key)) this.#known.set(key, this.#search(spot, isUp));
    return this.#known.get(key);
  }

  #search(start, isUp) {
    const found = new Map();
    const passed = new Set();
    const pending = [{ ...start, label: "" }];
    for (const spot of pending) {
      for (const { row, index, label: own } of isUp ? this.#inputs(spot) : this.#users(spot)) {
        const label = isUp ? own + spot.label : spot.label + own;
        if (!this.#isFolded(row)) {
          if (!found.has(row)) found.set(row, { row, index, labels: new Set() });
          if (label) found.get(row).labels.add(label);
        } else if (!passed.has(`${row} ${index}`)) {
          passed.add(`${row} ${index}`);
          pending.push({ row, index, label });
        }
      }
    }
    return found;
  }

  #inputs({ row, index }) {
    const passing = this.#module.passing.at(row);
    const inputs = this.#module.operands
      .at(row)
      .map((operand, slot) => ({ row: operand, index: [], label: labelOf(passing, slot) }));
    if (!index.length || passing === null) return inputs;
    if (passing === "packs") {
      const [slot, ...rest] = index;
      return inputs.slice(slot, slot + 1).map((input) => ({ ...input, index: rest }));
    }
    const inner = passing === "keeps" ? index : [passing, ...index];
    return inputs.slice(0, 1).map((input) => ({ ...input, index: inner }));
  }

  #users({ row, index }) {
    return this.#module.users.at(row).flatMap((user) => {
      const passing = this.#module.passing.at(user);
      const hop = (inner, label) => ({ row: user, index: index.length ? inner : [], label });
      if (passing === "packs") {
        return this.#slotsOf(user, row).map((slot) =>
          hop([slot, ...index], labelOf(passing, slot)),
        );
      }
      if (typeof passing === "number") {
        return index.length && index[0] !== passing ? [] : hop(index.slice(1), labelOf(passing));
      }
      return hop(passing === "keeps" ? index : [], index.length ? `{${index}}` : "");
    });
  }

  /** Where an operand is in a tuple. A wide tuple is asked about by each of its operands. */
  #slotsOf(tuple, operand) {
    if (!this.#slots.has(tuple)) {
      const operands = this.#module.operands.at(tuple);
      this.#slots.set(
        tuple,
        Map.groupBy(operands.keys(), (slot) => operands[slot]),
      );
    }
    return this.#slots.get(tuple).get(operand);
  }
}

/** `{2}` for an element that is taken out of a tuple, and `→{2}` for one that is put in. */
function labelOf(passing, slot) {
  return passing === "packs" ? `→{${slot}}` : typeof passing === "number" ? `{${passing}}` : "";
}
