// A scrolling list that holds only the rows in sight.

import { range } from "./data.js";
import { h, replace } from "./dom.js";

const TALLEST = 8_000_000; // browsers cap an element's height, so longer lists scroll faster
const SPARE_ROWS = 4;

export class Rows {
  #height;
  #render;
  #onDraw;
  #count = 0;
  #wanted = null;
  #isRewound = false;
  #drawn = new Map();
  #window = h(".rows-window");
  #spacer = h(".rows-spacer", this.#window);
  element = h(".rows", { tabindex: 0, onscroll: () => this.#draw() }, this.#spacer);

  /** `render(n)` makes row `n`, `height` pixels tall. `onDraw(n)` hears of the first in sight. */
  constructor(height, render, onDraw) {
    this.#height = height;
    this.#render = render;
    this.#onDraw = onDraw;
    // Drawing can change the size again, which an observer must not do at once.
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.element);
  }

  set count(count) {
    this.#count = count;
    this.#spacer.style.height = `${Math.min(count * this.#height, TALLEST)}px`;
    this.redraw();
  }

  /** Scrolls to the top before the next paint, or when the list is next shown. */
  rewind() {
    this.#wanted = 0;
    this.#isRewound = true;
  }

  /** Makes the rows afresh before the next paint, and brings row `wanted` into sight. */
  redraw(wanted = null) {
    this.#wanted = wanted ?? this.#wanted;
    this.#drawn.clear();
    // Measuring here would lay the page out once for every list on it.
    requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const sight = this.element.clientHeight;
    if (!sight) return;
    const whole = this.#count * this.#height;
    const speed = whole > TALLEST ? (whole - sight) / (TALLEST - sight) : 1;
    if (this.#wanted !== null) this.#scrollToWanted(sight, speed);
    const scrolled = this.element.scrollTop;
    const top = Math.floor((scrolled * speed) / this.#height);
    const first = Math.max(0, top - SPARE_ROWS);
    const end = Math.min(this.#count, top + Math.ceil(sight / this.#height) + SPARE_ROWS);
    this.#window.style.top = `${scrolled + first * this.#height - scrolled * speed}px`;
    const rows = range(Math.max(first, end), first);
    if (
      rows.length !== this.#window.childElementCount ||
      rows.some((row) => !this.#drawn.has(row))
    ) {
      this.#drawn = new Map(rows.map((row) => [row, this.#drawn.get(row) ?? this.#sized(row)]));
      replace(this.#window, [...this.#drawn.values()]);
    }
    this.#onDraw?.(top);
  }

  #scrollToWanted(sight, speed) {
    const offset = this.#wanted * this.#height;
    const below = offset - this.element.scrollTop * speed;
    const hidden = below < 0 ? below : Math.max(0, below + this.#height - sight);
    // The next row is brought just into sight, and a distant one with some of those around it.
    if (this.#isRewound || Math.abs(hidden) > this.#height) {
      this.element.scrollTop = (offset - Math.floor(sight / 3)) / speed;
    } else {
      this.element.scrollTop += hidden / speed;
    }
    this.#wanted = null;
    this.#isRewound = false;
  }

  #sized(row) {
    const element = this.#render(row);
    element.style.height = `${this.#height}px`;
    return element;
  }
}
