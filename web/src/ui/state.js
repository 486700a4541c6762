// All that the page shows follows from the URL's fragment, so Back and bookmarks work.

/**
 * @typedef {Record<string, string | undefined>} State
 * @typedef {Record<string, string | number | null | undefined>} Changes  null removes a name
 */

/** The keys of slices that can be filtered on. */
export const FILTER_KEYS = ["rank", "process", "pid", "thread", "cpu", "state", "region"];

const KEPT_BETWEEN_VIEWS = ["theme", "metric", "from", "to", ...FILTER_KEYS];

/** @returns {State} */
export function readState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Changes} state */
function encode(state) {
  const present = Object.entries(state).filter(([, value]) => value != null);
  return `#${new URLSearchParams(present.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * A link to what is shown now, with some changes.
 * @param {Changes} changes
 */
export function linkWith(changes) {
  return encode({ ...readState(), ...changes });
}

/**
 * A link to a view as it first opens, but for the filters and these changes.
 * @param {string} view
 * @param {Changes} changes
 */
export function linkTo(view, changes = {}) {
  const state = readState();
  const kept = Object.fromEntries(KEPT_BETWEEN_VIEWS.map((name) => [name, state[name]]));
  return encode({ view, ...kept, ...changes });
}

/** @param {Changes} changes */
export function change(changes) {
  location.hash = linkWith(changes);
}

/**
 * Records a change that a view has already drawn, and that deserves no step of Back.
 * @param {Changes} changes
 */
export function noteChange(changes) {
  history.replaceState(null, "", linkWith(changes));
  document.body.dataset.shows = location.hash;
}
