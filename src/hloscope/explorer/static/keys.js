// What keys mean, wherever there is a list.

const ROWS_ON_PAGE = 10;
const STEPS = new Map([
  ["ArrowDown", 1],
  ["j", 1],
  ["ArrowUp", -1],
  ["k", -1],
  ["PageDown", ROWS_ON_PAGE],
  ["PageUp", -ROWS_ON_PAGE],
  ["End", Infinity],
  ["Home", -Infinity],
]);

/** The key that was pressed, unless it is part of a shortcut such as Ctrl+K or Alt+←. */
export function plainKey(event) {
  return event.ctrlKey || event.metaKey || event.altKey ? null : event.key;
}

/** The row that a key moves to from `row`, among `count`. It is `null` for any other key. */
export function rowAfter(event, row, count) {
  const step = STEPS.get(plainKey(event));
  return step && count ? Math.max(0, Math.min(count - 1, row + step)) : null;
}
