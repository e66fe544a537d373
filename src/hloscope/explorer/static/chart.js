// Bytes held over the schedule, as an area chart.

import { range } from "./data.js";
import { h, svg } from "./dom.js";
import { bytes, capacityText, number } from "./format.js";
import { leadsTo } from "./route.js";

const MOST_COLUMNS = 1200;
const HEADROOM = 1.16;
const NEAR = 1.5; // a capacity of more than this many peaks would flatten the chart

/**
 * `levels` divide the run's `steps` evenly. The highest is at `peakTime`, where a dot leads
 * `toPeak`. `hedge` is a word such as "about", for a peak that is not exact. `capacity` may be
 * `null`.
 */
export class Chart {
  #levels;
  #steps;
  #marks = h(".marks");
  plot;
  element;

  constructor(levels, { steps, peakTime, hedge, capacity, toPeak }) {
    this.#levels = levels;
    this.#steps = steps;
    const columns = pooled(levels);
    const peak = Math.max(...columns);
    const isCapacityNear = capacity !== null && capacity < NEAR * peak;
    const top = Math.max(peak, isCapacityNear ? capacity : 0) * HEADROOM || 1;
    const height = (size) => `${(100 * size) / top}%`;
    const grid = roundSizes(top / HEADROOM).map((size) =>
      h(".gridline", { style: { bottom: height(size) } }, h("span", size ? bytes(size) : "0")),
    );
    const isLate = peakTime > steps / 2;
    const limit =
      isCapacityNear &&
      h(
        ".capacity",
        { style: { bottom: height(capacity) }, class: !isLate && "rightward" },
        h("span", `capacity ${capacityText(capacity)}`),
      );
    const style = { left: this.#across(peakTime + 0.5), bottom: height(peak) };
    const summit = h(
      "a.summit",
      { ...leadsTo(toPeak), style, class: isLate && "leftward" },
      h("span", ["peak", hedge, bytes(peak)].filter(Boolean).join(" ")),
    );
    this.plot = h(".plot", grid, area(columns, top), limit, this.#marks, summit);
    const ticks = new Set(range(5).map((part) => Math.round((part * (steps - 1)) / 4)));
    const tick = (step) => h("span", { style: { left: this.#across(step + 0.5) } }, number(step));
    this.element = h(".chart", this.plot, h(".axis", [...ticks].map(tick)));
  }

  /** Calls `pick(time)` on a click, unless that is on the peak's dot. */
  onPick(pick) {
    this.plot.addEventListener("click", (event) => {
      if (!event.target.closest(".summit")) pick(this.timeAt(event));
    });
  }

  /**
   * The step under the pointer. Where several share its pixel, the one that is drawn: the highest.
   */
  timeAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const [first, next] = [0, 1].map((pixels) => {
      const time = Math.floor(((event.clientX + pixels - left) / width) * this.#steps);
      return Math.max(0, Math.min(this.#steps - 1, time));
    });
    const level = (time) => this.#levels[Math.floor((time * this.#levels.length) / this.#steps)];
    return range(next, first).reduce((best, t) => (level(t) > level(best) ? t : best), first);
  }

  /** Draws a line at a step, in the place of the last of its `kind`. With no time, removes that. */
  mark(kind, time, label) {
    this.#marks.querySelector(`.${kind}`)?.remove();
    if (time === undefined) return;
    const side = time > this.#steps / 2 && "leftward";
    const attributes = { class: [kind, side], style: { left: this.#across(time + 0.5) } };
    this.#marks.append(h(".cursor", attributes, label && h("span", label)));
  }

  /** Shades the stretches, which are `[start, end]`. */
  shade(stretches) {
    for (const old of this.#marks.querySelectorAll(".stretch")) old.remove();
    for (const [start, end] of stretches) {
      const style = { left: this.#across(start), width: this.#across(end - start + 1) };
      this.#marks.append(h(".stretch", { style }));
    }
  }

  #across(time) {
    return `${(100 * time) / this.#steps}%`;
  }
}

/** The most in each column, so that no spike is lost. */
function pooled(levels) {
  const columns = Math.min(levels.length, MOST_COLUMNS);
  const edge = (column) => Math.floor((column * levels.length) / columns);
  return range(columns).map((column) => Math.max(...levels.slice(edge(column), edge(column + 1))));
}

function area(levels, top) {
  const steps = levels.map((level, column) => `V${1 - level / top}H${column + 1}`).join("");
  const outline = `M0 ${1 - levels[0] / top}${steps}`;
  return svg(
    "svg",
    { viewBox: `0 0 ${levels.length} 1`, preserveAspectRatio: "none", role: "img" },
    svg("path.area", { d: `${outline}V1H0z` }),
    svg("path.outline", { d: outline }),
  );
}

/** Multiples of a power of two, from zero to the peak. */
function roundSizes(peak) {
  const unit = 2 ** Math.max(0, Math.ceil(Math.log2(peak / 5)));
  return range(Math.floor(peak / unit) + 1).map((count) => count * unit);
}
