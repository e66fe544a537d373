// A scrolling list that holds only the rows in sight.

import { range } from "./data.js";
import { h, replace } from "./dom.js";

const TALLEST = 8_000_000; // browsers cap an element's height, so longer lists scroll faster
const SPARE_ROWS = 6;

export class Rows {
  #height;
  #render;
  #onDraw;
  #count = 0;
  #wanted = null;
  #window = h(".rows-window");
  #spacer = h(".rows-spacer", this.#window);
  element = h(".rows", { tabindex: 0, onscroll: () => this.draw() }, this.#spacer);

  /** `render(n)` makes row `n`, `height` pixels tall. `onDraw(n)` hears of the first in sight. */
  constructor(height, render, onDraw) {
    this.#height = height;
    this.#render = render;
    this.#onDraw = onDraw;
    // This also gives the first drawing, once the list is in the page and has a size.
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  set count(count) {
    this.#count = count;
    this.#spacer.style.height = `${Math.min(count * this.#height, TALLEST)}px`;
    this.draw();
  }

  /** Scrolls to a row, unless it is in sight already. */
  reveal(row) {
    this.#wanted = row;
    this.draw();
  }

  draw() {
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
    replace(
      this.#window,
      range(Math.max(first, end), first).map((row) => this.#sized(row)),
    );
    this.#onDraw?.(top);
  }

  #scrollToWanted(sight, speed) {
    const offset = this.#wanted * this.#height;
    const below = offset - this.element.scrollTop * speed;
    if (below < 0 || below + this.#height > sight) {
      this.element.scrollTop = (offset - Math.floor(sight / 3)) / speed;
    }
    this.#wanted = null;
  }

  #sized(row) {
    const element = this.#render(row);
    element.style.height = `${this.#height}px`;
    return element;
  }
}
