// The costliest functions, as `payoff annotate --json` gives them.

/** @import { Document, Row } from "#model/documents.js" */
import { loadDocument } from "#model/documents.js";

/**
 * @typedef {object} ListingName
 * @property {string} function  its full name
 * @property {string | null} module
 * @property {Record<string, number | null>} totals
 *
 * @typedef {Row & { inlined_at?: Row[] }} Instruction
 *
 * @typedef {object} Listing
 * @property {string} full_name
 * @property {string | null} module
 * @property {string | null} file
 * @property {Record<string, number | null>} totals
 * @property {Row[]} lines
 * @property {Instruction[]} instructions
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
