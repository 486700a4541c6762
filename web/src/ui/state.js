// All that the page shows follows from the URL's fragment, so Back and bookmarks work.

/**
 * @typedef {Record<string, string | undefined>} State
 * @typedef {Record<string, string | number | null | undefined>} Changes  null removes a name
 */

/** The keys of slices that can be filtered on. */
export const FILTER_KEYS = ["rank", "process", "pid", "thread", "cpu", "state", "region"];

const KEPT_BETWEEN_VIEWS = ["theme", "metric", "code", "from", "to", ...FILTER_KEYS];

/** @returns {State} */
export function readState(hash = location.hash) {
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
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
  history.replaceState(history.state, "", linkWith(changes));
  document.body.dataset.shows = location.hash;
}

/**
 * A link is made as its view is drawn. This adds what has been typed or chosen since then, where
 * the link does not change that itself.
 * @param {string} hash  the link's
 * @param {State} drawn  as it was then
 */
export function upToDate(hash, drawn) {
  const [target, now] = [readState(hash), readState()];
  const names = target.view === drawn.view ? Object.keys({ ...drawn, ...now }) : KEPT_BETWEEN_VIEWS;
  for (const name of names) if (target[name] === drawn[name]) target[name] = now[name];
  return encode(target);
}
