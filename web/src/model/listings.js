// The costliest functions, as `payoff annotate --json` gives them.

/** @import { Document, Row, Value } from "#model/documents.js" */
import { loadDocument } from "#model/documents.js";
import { loadProfile } from "#model/profile.js";

/**
 * @typedef {object} ListingName
 * @property {string} function
 * @property {string | null} module
 * @property {Record<string, number | null>} totals
 *
 * @typedef {ListingName & { file: string | null, lines: Row[], instructions: Row[] }} Listing
 */

/** @returns {Promise<Document & { functions: ListingName[] }>} */
export function loadListingNames() {
  return loadDocument("listings");
}

/**
 * @param {number} position  among the names
 * @returns {Promise<Listing>}
 */
export async function loadListing(position) {
  return (await loadDocument(`listing-${position}`)).listing;
}

/**
 * The compiled functions that one is inlined into.
 * @param {Value | undefined} name
 */
async function hostsOf(name) {
  const { inline, function: compiled } = (await loadProfile()).data.places.keys;
  const code = inline.values.indexOf(name ?? null);
  const hosts = compiled.codes.filter((_, place) => inline.codes[place] === code);
  return new Set(hosts.map((host) => compiled.values[host]));
}

/**
 * The position of the listing that has a function, compiled or else inlined; -1 for none.
 * @param {Value | undefined} name
 * @param {Value | undefined} module  any, if there is none
 */
export async function findListing(name, module) {
  const { functions } = await loadListingNames();
  const find = (/** @type {Set<unknown>} */ names) =>
    functions.findIndex(
      (entry) => names.has(entry.function) && (!module || entry.module === module),
    );
  const position = find(new Set([name]));
  return position >= 0 ? position : find(await hostsOf(name));
}
