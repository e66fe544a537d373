// Unpacks the sections that Python put in the page. `columns.py` writes the column forms.

/** A column whose rows pick among distinct values. */
class Interned {
  constructor({ distinct, picks }) {
    this.distinct = distinct;
    this.picks = picks;
    this.length = picks.length;
  }

  at(row) {
    return this.distinct[this.picks[row]];
  }
}

/** A column of lists. */
class Ragged {
  constructor({ lengths, items }) {
    this.items = items;
    this.length = lengths.length;
    this.starts = new Uint32Array(lengths.length + 1);
    for (let row = 0; row < lengths.length; row++) {
      this.starts[row + 1] = this.starts[row] + lengths[row];
    }
  }

  at(row) {
    return this.items.slice(this.starts[row], this.starts[row + 1]);
  }

  count(row) {
    return this.starts[row + 1] - this.starts[row];
  }
}

const unpacking = new Map();

export function hasSection(name) {
  return document.getElementById(`data-${name}`) !== null;
}

/**
 * The named sections, as an object. Each is unpacked once. A failed one has only an `error`,
 * and one that the page was made without is `null`.
 */
export async function sections(names) {
  for (const name of names) {
    if (!unpacking.has(name)) unpacking.set(name, hasSection(name) ? unpack(name) : null);
  }
  const found = await Promise.all(names.map((name) => unpacking.get(name)));
  return Object.fromEntries(names.map((name, place) => [name, found[place]]));
}

async function unpack(name) {
  const block = document.getElementById(`data-${name}`);
  const packed = new Blob([decoded(block.textContent)]).stream();
  const text = new Response(packed.pipeThrough(new DecompressionStream("gzip")));
  return withColumns(await text.json());
}

function decoded(base64) {
  const binary = atob(base64);
  const content = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) content[at] = binary.charCodeAt(at);
  return content;
}

function withColumns(value) {
  if (value?.constructor !== Object) return value;
  if (Array.isArray(value.picks)) return new Interned(value);
  if (Array.isArray(value.lengths)) return new Ragged(value);
  for (const key of Object.keys(value)) value[key] = withColumns(value[key]);
  return value;
}

/** 0, 1, ... up to `end`, or from `start` up to it. */
export function range(end, start = 0) {
  return Array.from({ length: end - start }, (_, offset) => start + offset);
}

/** The greatest number below `count` whose `start` is at most `value`. Starts ascend. */
export function lastStartingBy(value, count, start) {
  let [low, high] = [0, count - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (start(middle) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
