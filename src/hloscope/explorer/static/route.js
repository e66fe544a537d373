// The page's state lives in the address, after the `#`, so every view has a link and Back works.
// `view` names the view and `at` the selected position. Each other key belongs to one view or
// table, and stays while the others are shown.

// Browsers stall, or throw, if the address changes as often as a held key repeats.
const PAUSE = 350;
const OF_SELECTION = { in: null, more: null };

let state = stateInAddress();
let listener;
let pause = null;
let isUnwritten = false;

export function currentState() {
  return state;
}

/** `visit(changes, isBack)` is called after each move. Forward counts as Back. */
export function onMove(visit) {
  listener = visit;
  window.addEventListener("popstate", () => {
    const before = state;
    state = stateInAddress();
    isUnwritten = false;
    const changes = Object.entries(state).filter(([key, value]) => before[key] !== value);
    visit(Object.fromEntries(changes), true);
  });
}

/** Moves to a new place, which Back leaves again. */
export function go(changes) {
  writeAddress();
  const before = address();
  state = changed(changes);
  if (address() !== before) history.pushState(null, "", wholeAddress());
  listener(changes);
}

/** Moves within the place, as a key does. It adds nothing to the history. */
export function nudge(changes) {
  state = changed(changes);
  isUnwritten = true;
  if (pause === null) writeAfterPauses();
  listener(changes);
}

/** Puts a setting in the address, without showing the view again. */
export function remember(changes) {
  state = changed(changes);
  isUnwritten = true;
  writeAddress();
}

/** The address of the current state with `changes`. */
export function address(changes = {}) {
  return `#${new URLSearchParams(changed(changes))}`;
}

/** A link's attributes. It is followed from the state at the click, not that at its making. */
export function leadsTo(changes) {
  const refresh = (event) => event.currentTarget.setAttribute("href", address(changes));
  const follow = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    // Inside a notebook's frame, the browser would resolve the link against the notebook.
    event.preventDefault();
    go(changes);
  };
  return { href: address(changes), onpointerdown: refresh, onclick: follow };
}

/** A whole number from the address, kept within bounds. */
export function numberIn(text, least, most, otherwise) {
  const value = Number.parseInt(text, 10);
  return Number.isNaN(value) ? otherwise : Math.max(least, Math.min(most, value));
}

/**
 * The value from the address if it is among `options`, which are `[value, label]`, or the first.
 */
export function optionIn(text, options) {
  return (options.find(([value]) => value === text) ?? options[0])[0];
}

function stateInAddress() {
  return { view: "overview", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

function changed(changes) {
  const next = { view: "", at: "", ...state, ...("at" in changes && OF_SELECTION), ...changes };
  const given = Object.entries(next).filter(([, value]) => (value ?? "") !== "");
  return Object.fromEntries(given.map(([key, value]) => [key, String(value)]));
}

function wholeAddress() {
  return location.href.split("#")[0] + address();
}

function writeAddress() {
  if (isUnwritten) history.replaceState(null, "", wholeAddress());
  isUnwritten = false;
}

function writeAfterPauses() {
  pause = isUnwritten ? setTimeout(writeAfterPauses, PAUSE) : null;
  writeAddress();
}
