// Bytes held over the schedule, as an area chart.

import { range } from "./data.js";
import { h, svg } from "./dom.js";
import { bytes, number } from "./format.js";

const MOST_COLUMNS = 1200;
const HEADROOM = 1.16;

/** `levels` divide the run's `steps` evenly. `peak` is the memory report's. */
export class Chart {
  #steps;
  #marks = h(".marks");
  plot;
  element;

  constructor(levels, peak) {
    this.#steps = peak.steps;
    const top = peak.peak_bytes * HEADROOM || 1;
    const height = (size) => `${(100 * size) / top}%`;
    const grid = roundSizes(peak.peak_bytes).map((size) =>
      h(".gridline", { style: { bottom: height(size) } }, h("span", size ? bytes(size) : "0")),
    );
    const time = peak.peak_at.time;
    const style = { left: this.#across(time + 0.5), bottom: height(peak.peak_bytes) };
    const side = time > peak.steps * 0.8 && "leftward";
    const summit = h(
      ".summit",
      { style, class: side },
      h("span", `peak ${bytes(peak.peak_bytes)}`),
    );
    this.plot = h(".plot", grid, area(pooled(levels), top), this.#marks, summit);
    const ticks = new Set(range(5).map((part) => Math.round((part * (peak.steps - 1)) / 4)));
    const tick = (step) => h("span", { style: { left: this.#across(step + 0.5) } }, number(step));
    this.element = h(".chart", this.plot, h(".axis", [...ticks].map(tick)));
  }

  /** The step under the pointer. */
  timeAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const time = Math.floor(((event.clientX - left) / width) * this.#steps);
    return Math.max(0, Math.min(this.#steps - 1, time));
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
