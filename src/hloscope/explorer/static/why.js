// The card that says why a position is live or dead. `reasons.py` stores the chains.

import { counted } from "./format.js";
import { card, note, positionLink, problem } from "./parts.js";
import { instructionColumns, table } from "./table.js";

const TABLE_ROWS = 8;

export function whyCard(module, place) {
  const { reasons } = module;
  if (reasons.error) return card("Why it is live", null, problem(reasons));
  if (module.isDead(place.position)) {
    const background = reasons.background.at(reasons.dead.indexOf(place.position));
    return card(
      "Why it is dead",
      null,
      note(`No result or side effect depends on it. ${background}`),
    );
  }
  const chain = [];
  for (let step = reasons.first_step[place.position]; step >= 0; step = reasons.next[step]) {
    chain.push(step);
  }
  const ending = reasons.phrase.at(chain.at(-1));
  if (chain.length === 1) return card("Why it is live", null, note(ending));

  const target = (step) => module.placeAt(reasons.position[reasons.next[step]]);
  const [, ...described] = instructionColumns(module, (step) => target(step).row);
  const columns = [
    { title: "Step", cell: (step) => reasons.phrase.at(step), width: 160 },
    { title: "Position", cell: (step) => positionLink(target(step).text), width: 1.5 },
    ...described.map(({ value, cell = value, ...look }) => ({ ...look, cell })),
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
    table(columns, steps, TABLE_ROWS),
  );
}
