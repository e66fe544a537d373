// The page's state lives in the address, after the `#`, so every view has a link and Back works.
// `view` names the view and `at` the selected position; the other keys belong to one view.

let read = { hash: null }; // every link that is drawn asks for the state

export function currentState() {
  const { hash } = location;
  if (hash !== read.hash) {
    const given = Object.fromEntries(new URLSearchParams(hash.slice(1)));
    read = { hash, state: { view: "overview", ...given } };
  }
  return read.state;
}

/** The address of the current state with `changes`. Another view inherits only the selection. */
export function address(changes) {
  const now = currentState();
  const kept = (changes.view ?? now.view) === now.view ? now : { view: "", at: now.at };
  const pairs = Object.entries({ ...kept, ...changes });
  return `#${new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""))}`;
}

export function go(changes) {
  location.hash = address(changes);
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
