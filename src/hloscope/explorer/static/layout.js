// Lays out an acyclic graph in layers from left to right, after Sugiyama: assign layers,
// thread long edges through them, reduce crossings by barycentres, then straighten.

const SWEEPS = 6;
const LANE = 6; // the height that an edge takes where it crosses a layer
const MOST_LANES = 2000; // beyond this, long edges are drawn straight

/**
 * Gives each node an `x` and `y`, those of its centre, and each edge its `points`.
 * Edges are `{from, to}`, naming nodes. Returns the size of the drawing.
 */
export function layOut(nodes, edges, { width, height, gapX, gapY }) {
  const cells = new Map(nodes.map((node) => [node, { node, height, layer: 0, ins: [], outs: [] }]));
  assignLayers(cells, edges);
  const layers = [];
  const add = (cell) => {
    layers[cell.layer] ??= [];
    layers[cell.layer].push(cell);
  };
  cells.forEach(add);
  const paths = threadEdges(cells, edges, add);
  const filled = layers.filter(Boolean);
  reduceCrossings(filled);
  straighten(filled, gapY);

  const all = filled.flat();
  const top = Math.min(...all.map((cell) => cell.y - cell.height / 2));
  const bottom = Math.max(...all.map((cell) => cell.y + cell.height / 2));
  for (const cell of all) {
    Object.assign(cell, { x: cell.layer * (width + gapX) + width / 2, y: cell.y - top });
    if (cell.node) Object.assign(cell.node, { x: cell.x, y: cell.y });
  }
  edges.forEach((edge, place) => {
    const sides = paths[place].flatMap(({ x, y }) => [
      [x - width / 2, y],
      [x + width / 2, y],
    ]);
    edge.points = sides.slice(1, -1);
  });
  return { width: layers.length * (width + gapX) - gapX, height: bottom - top };
}

/** Longest paths; then what has more edges out than in moves up to its first reader. */
function assignLayers(cells, edges) {
  const targets = new Map([...cells.values()].map((cell) => [cell, []]));
  const inputs = new Map([...cells.values()].map((cell) => [cell, 0]));
  for (const { from, to } of edges) {
    targets.get(cells.get(from)).push(cells.get(to));
    inputs.set(cells.get(to), inputs.get(cells.get(to)) + 1);
  }
  const waiting = new Map(inputs);
  const order = [...cells.values()].filter((cell) => !inputs.get(cell));
  for (const cell of order) {
    for (const next of targets.get(cell)) {
      next.layer = Math.max(next.layer, cell.layer + 1);
      waiting.set(next, waiting.get(next) - 1);
      if (!waiting.get(next)) order.push(next);
    }
  }
  for (const cell of order.reverse()) {
    const after = targets.get(cell).map((next) => next.layer);
    if (after.length && after.length >= inputs.get(cell)) cell.layer = Math.min(...after) - 1;
  }
}

/** The cells along each edge, with a lane added in every layer that it crosses. */
function threadEdges(cells, edges, add) {
  let lanes = 0;
  return edges.map(({ from, to }) => {
    const path = [cells.get(from)];
    const last = cells.get(to);
    for (let layer = path[0].layer + 1; layer < last.layer && lanes++ < MOST_LANES; layer++) {
      path.push({ layer, height: LANE, ins: [], outs: [] });
      add(path.at(-1));
    }
    path.push(last);
    for (let step = 1; step < path.length; step++) {
      path[step - 1].outs.push(path[step]);
      path[step].ins.push(path[step - 1]);
    }
    return path;
  });
}

function sweep(layers, visit) {
  for (let turn = 0; turn < SWEEPS; turn++) {
    const isForward = turn % 2 === 0;
    for (const layer of isForward ? layers : layers.toReversed()) {
      visit(layer, (cell) => (isForward ? cell.ins : cell.outs));
    }
  }
}

function meanHeight(cells, otherwise) {
  return cells.length ? cells.reduce((sum, cell) => sum + cell.y, 0) / cells.length : otherwise;
}

function reduceCrossings(layers) {
  const number = (layer) => {
    for (const [place, cell] of layer.entries()) cell.y = place - layer.length / 2;
  };
  layers.forEach(number);
  sweep(layers, (layer, neighbours) => {
    for (const cell of layer) cell.pull = meanHeight(neighbours(cell), cell.y);
    number(layer.sort((a, b) => a.pull - b.pull));
  });
}

/** Moves each cell towards its neighbours. Cells that would overlap move as one block. */
function straighten(layers, gap) {
  sweep(layers, (layer, neighbours) => {
    const blocks = [];
    let offset = 0;
    for (const cell of layer) {
      cell.offset = offset + cell.height / 2;
      offset += cell.height + (cell.node ? gap : LANE / 2);
      const block = { sum: meanHeight(neighbours(cell), cell.y) - cell.offset, count: 1 };
      while (blocks.length && blocks.at(-1).sum / blocks.at(-1).count > block.sum / block.count) {
        const earlier = blocks.pop();
        block.sum += earlier.sum;
        block.count += earlier.count;
      }
      blocks.push(block);
    }
    const shifts = blocks.flatMap(({ sum, count }) => Array(count).fill(sum / count));
    for (const [place, cell] of layer.entries()) cell.y = shifts[place] + cell.offset;
  });
}
