// Finds the function that a link means. A name may stand for several: overloads have it in common,
// and an inlined function is in each of its hosts.

/** @import { Metric } from "#model/breakdown.js" */
/** @import { Value } from "#model/documents.js" */
/** @import { Profile } from "#model/profile.js" */
import { remember } from "#model/documents.js";
import { textOf } from "#model/grouping.js";

/**
 * @typedef {object} Target
 * @property {string} [function]  the full name of a compiled function
 * @property {string} [name]  or else any name: plain or full, compiled or inlined
 * @property {string} [module]
 * @property {string} [file]
 * @property {string} [line]
 *
 * @typedef {object} Site  Some code of a compiled function, and its cost over the whole run.
 * @property {Value} function
 * @property {Value} module
 * @property {Value} inline  the same as `function`, unless the code was inlined there
 * @property {Value} [file]
 * @property {Value} [line]
 * @property {number} amount  0 if it has no rival
 *
 * @typedef {(place: number) => boolean} Test
 */

const SITE_KEYS = ["function", "module", "inline"];

/**
 * @param {Profile} profile
 * @param {string} key
 * @param {number} place
 */
export function valueAt({ places }, key, place) {
  const { values, codes } = places.keys[key];
  return values[codes[place]];
}

/**
 * Whether a place's value passes a test, which is made once for each value.
 * @param {Profile} profile
 * @param {string} key
 * @param {(text: string) => boolean} passes
 * @returns {Test}
 */
export function testOf({ places }, key, passes) {
  const { values, codes } = places.keys[key];
  const verdicts = values.map((value) => passes(textOf(value)));
  return (place) => verdicts[codes[place]];
}

/**
 * @param {Profile} profile
 * @param {string} key
 * @param {string | undefined} wanted  anything, if there is none
 * @returns {Test}
 */
function equals(profile, key, wanted) {
  return wanted ? testOf(profile, key, (text) => text === wanted) : () => true;
}

/**
 * @param {Profile} profile
 * @param {string[]} keys
 * @param {number} place
 */
function siteAt(profile, keys, place) {
  const row = Object.fromEntries(keys.map((key) => [key, valueAt(profile, key, place)]));
  return /** @type {Site} */ ({ ...row, amount: 0 });
}

/**
 * The places that pass, grouped by some keys, the costliest first. Each is charged with all that
 * it calls, up to another that passes.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Test} isWanted
 * @param {string[]} keys
 */
function rankSites(profile, metric, isWanted, keys) {
  const amounts = profile.charge(isWanted, profile.everything(metric), metric);
  /** @type {Map<string, Site>} */
  const sites = new Map();
  for (let place = 0; place < amounts.length; place++) {
    if (!isWanted(place)) continue;
    const id = keys.map((key) => profile.places.keys[key].codes[place]).join();
    remember(sites, id, () => siteAt(profile, keys, place)).amount += amounts[place];
  }
  return [...sites.values()].sort((a, b) => b.amount - a.amount);
}

/**
 * @param {Profile} profile
 * @param {Test} test
 */
function placesWhere({ places }, test) {
  const found = [];
  for (let place = 0; place < places.keys.line.codes.length; place++) {
    if (test(place)) found.push(place);
  }
  return found;
}

/**
 * Those of some places that are on a line, or in a loop that it begins. The line may have no cost
 * of its own, and so no place: then the nearest in its file stand for it.
 * @param {Profile} profile
 * @param {number[]} places
 * @param {string | undefined} file
 * @param {string | undefined} line
 */
function nearest(profile, places, file, line) {
  if (!file || !line) return places;
  const inLoop = profile.keyWithin(`${file.split("/").at(-1)}:${line}`);
  const distances = places.map((place) => {
    if (valueAt(profile, "file", place) !== file) return Infinity;
    const distance = Math.abs(Number(valueAt(profile, "line", place)) - Number(line));
    return valueAt(profile, inLoop, place) ? 0 : distance;
  });
  const least = distances.reduce((a, b) => Math.min(a, b), Infinity);
  return places.filter((_, i) => !(distances[i] > least));
}

/**
 * All that a link may mean, the costliest first.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Target} target
 * @returns {Site[]}
 */
export function findSites(profile, metric, { function: compiled, name, module, file, line }) {
  const inModule = equals(profile, "module", module);
  const [isInline, isPlain] = ["inline", "name"].map((key) =>
    equals(profile, key, name ?? compiled),
  );
  /** @type {Test} */
  const isCompiled = (place) =>
    valueAt(profile, "inline", place) === valueAt(profile, "function", place);
  /** @type {Test} */
  const isNamed = (place) =>
    inModule(place) && (isInline(place) || (isPlain(place) && isCompiled(place)));
  /** @type {Test} */
  const isExact = (place) => isInline(place) && isCompiled(place) && inModule(place);
  let places = name ? [] : placesWhere(profile, isExact);
  if (!places.length) places = nearest(profile, placesWhere(profile, isNamed), file, line);
  const [first, ...rest] = places.map((place) => siteAt(profile, SITE_KEYS, place));
  const isSame = (/** @type {Site} */ site) =>
    site.function === first.function &&
    site.module === first.module &&
    site.inline === first.inline;
  if (rest.every(isSame)) return first ? [first] : []; // which needs no pass over the costs
  const wanted = new Set(places);
  return rankSites(profile, metric, (place) => wanted.has(place), SITE_KEYS);
}

/** @type {Map<Metric, Site[]>} */
const ownLines = new Map();

/**
 * The user's lines, the costliest first, each with the libraries' code that it calls or inlines.
 * @param {Profile} profile  with all its code
 * @param {Metric} metric
 */
export function rankOwnLines(profile, metric) {
  return remember(ownLines, metric, () => {
    const isOwn = equals(profile, "own", "1");
    const sites = rankSites(profile, metric, isOwn, [...SITE_KEYS, "file", "line"]);
    return sites.filter(({ amount, line }) => amount > 0 && line !== null);
  });
}
