// The roofline: each instruction's rate of arithmetic against its FLOPs per byte, on log scales.

import { range } from "./data.js";
import { h, svg } from "./dom.js";
import { amount, counted, percent, seconds } from "./format.js";
import { card, note } from "./parts.js";
import { leadsTo } from "./route.js";

const MOST_DOTS = 100;
const [SMALLEST_DOT, LARGEST_DOT] = [7, 26];
const NO_CHIP =
  "The module does not name a chip whose rates are known, so there is no roof. " +
  "Make the page with --chip, or with two rates.";

/**
 * `cost` is the section that has the chip. `instructions` come slowest first, and `timeOf` gives
 * the time that each takes, which is part of `total`.
 */
export function rooflineCard(cost, instructions, timeOf, total, aside) {
  const drawable = instructions.slice(0, MOST_DOTS).filter((each) => each.flops && timeOf(each));
  const dots = drawable.map((each) => ({
    name: each.name,
    time: timeOf(each),
    x: each.flops / each.bytes_accessed,
    y: each.flops / timeOf(each),
  }));
  const warning = !cost.chip && note(NO_CHIP);
  if (!dots.length)
    return card(
      "Roofline",
      null,
      warning || note("None of the slowest instructions does arithmetic that is counted."),
    );
  const share = percent(
    dots.reduce((sum, dot) => sum + dot.time, 0),
    total,
  );
  const coverage = note(
    `It shows ${counted(dots.length, "instruction")}, with ${share} of the time: `,
    `those of the ${MOST_DOTS} slowest that do arithmetic, and whose work is counted.`,
  );
  return card("Roofline", aside, warning, plot(dots, cost), coverage);
}

function plot(dots, { chip, roofs = [] }) {
  const bandwidth = chip?.bytes_per_second;
  const ridges = roofs.map(({ rate }) => ({ x: rate / bandwidth, y: rate }));
  const xs = scale([...dots.map(({ x }) => x), ...ridges.flatMap(({ x }) => [x / 3, 3 * x])]);
  const ys = scale([...dots.map(({ y }) => y), ...ridges.flatMap(({ y }) => [y / 3, 1.5 * y])]);
  const spot = (x, y) => ({ left: `${100 * xs.at(x)}%`, bottom: `${100 * ys.at(y)}%` });
  const point = (x, y) => `${xs.at(x)} ${1 - ys.at(y)}`;
  const roof = ({ x, y }) => {
    const start = Math.max(xs.ticks[0], ys.ticks[0] / bandwidth);
    const d = `M${point(start, start * bandwidth)}L${point(x, y)}H1`;
    return svg("path.roof", { d });
  };
  const label = ({ types, rate }) =>
    h(
      "span.rate",
      { style: { bottom: `${100 * ys.at(rate)}%` } },
      `${types.join(", ")}: ${amount(rate, "FLOP/s")}`,
    );
  const dot = ({ name, time, x, y }) => {
    const size = `${Math.max(SMALLEST_DOT, LARGEST_DOT * Math.sqrt(time / dots[0].time))}px`;
    const figures = `${seconds(time)}, ${amount(y, "FLOP/s")}, ${x === Infinity ? "no bytes" : `${Number(x.toPrecision(3))} per byte`}`;
    return h("a.dot", {
      ...leadsTo({ view: "instruction", at: name }),
      title: `%${name}\n${figures}`,
      tabindex: -1, // the table of instructions has them all
      style: { ...spot(x, y), width: size, height: size },
    });
  };
  const gridline = (y) =>
    h(".gridline", { style: { bottom: `${100 * ys.at(y)}%` } }, h("span", power(y, "FLOP/s")));
  const tick = (x) => h("span", { style: { left: `${100 * xs.at(x)}%` } }, power(x, ""));
  const edge = xs.ticks.includes(Infinity)
    ? " At ∞ is what works only in the chip's own memory, or moves no bytes."
    : "";
  const slope = chip ? `The slope is the memory of ${chip.name}, ${amount(bandwidth, "B/s")}.` : "";
  return h(
    ".chart.roofline",
    h(
      ".plot",
      ys.ticks.map(gridline),
      svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ridges.map(roof)),
      roofs.map(label),
      dots.map(dot),
    ),
    h(".axis", xs.ticks.map(tick)),
    h(".caption", `FLOPs per byte. ${slope}${edge}`),
  );
}

/** A log scale between the powers of ten around some values. `at` gives from 0 to 1. */
function scale(values) {
  const finite = values.some(Number.isFinite) ? values.filter(Number.isFinite) : [1];
  const low = Math.floor(Math.log10(Math.min(...finite)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...finite))));
  const ticks = range(high + 1, low).map((exponent) => Number(`1e${exponent}`));
  if (values.includes(Infinity)) ticks.push(Infinity);
  return { ticks, at: (value) => Math.min(1, (Math.log10(value) - low) / (ticks.length - 1)) };
}

function power(value, unit) {
  if (value === Infinity) return "∞";
  return value < 1 ? `${value} ${unit}` : amount(value, unit).replace(/\.0+/, "");
}
