// The card that says why a position is live or dead. `reasons.py` stores the chains and the
// readers.

import { instructionColumns, positionColumn, textColumn, unsortable } from "./columns.js";
import { range } from "./data.js";
import { counted } from "./format.js";
import { card, note, positionLink, problem } from "./parts.js";
import { table } from "./table.js";

const TABLE_ROWS = 8;

export function whyCard(module, place) {
  if (module.reasons.error) return card("Why it is live", null, problem(module.reasons));
  return (module.isDead(place.position) ? deadCard : liveCard)(module, place);
}

function deadCard(module, place) {
  const { dead, background, verdicts, passing } = module.reasons;
  const readers = readersOf(passing, place);
  const verdict = verdicts[Math.min(readers.length, 1)];
  const why = (row) => passing.why.at(passing.reader.indexOf(row));
  const [name, opcode, , source] = instructionColumns(module);
  const columns = [
    { ...name, title: "Read by" },
    opcode,
    source,
    { ...textColumn("Why it does not count", why, 4), fits: Infinity },
  ];
  return card(
    "Why it is dead",
    readers.length > 0 && counted(readers.length, "reader"),
    note(`${verdict} ${background.at(dead.indexOf(place.position))}`),
    readers.length > 0 && table("readers", columns, readers, TABLE_ROWS),
  );
}

/** The readers of all the positions that a place's value passes to, nearest first. */
function readersOf(passing, { position, shape }) {
  passing.places ??= new Map(passing.position.map((each, n) => [each, n]));
  const reached = new Set(range(position + (shape.nodes ?? 1), position));
  const readers = new Set();
  for (const each of reached) {
    const n = passing.places.get(each);
    for (const next of passing.next.at(n)) reached.add(next);
    for (const row of passing.readers.at(n)) readers.add(row);
  }
  return [...readers];
}

function liveCard(module, place) {
  const { reasons } = module;
  const chain = [];
  for (let step = reasons.first_step[place.position]; step >= 0; step = reasons.next[step]) {
    chain.push(step);
  }
  const ending = reasons.phrase.at(chain.at(-1));
  if (chain.length === 1) return card("Why it is live", null, note(ending));

  const target = (step) => module.placeAt(reasons.position[reasons.next[step]]);
  const [, ...described] = instructionColumns(module, (step) => target(step).row);
  const columns = [
    textColumn("Step", (step) => reasons.phrase.at(step), 160),
    positionColumn("Position", (step) => target(step).text, 1.5),
    ...described,
  ];
  const steps = chain.slice(0, -1);
  return card(
    "Why it is live",
    `a shortest chain, ${counted(steps.length, "step")}`,
    note(
      "It leads to ",
      positionLink(target(steps.at(-1)).text),
      `. ${ending.replace("It", "That")}`,
    ),
    table("chain", columns.map(unsortable), steps, TABLE_ROWS),
  );
}
