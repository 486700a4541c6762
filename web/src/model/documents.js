// The JSON documents that payoff put in the page. Most are a command's --json output, of which
// the types here name the members that the page uses.

/**
 * @typedef {string | number | null} Value  null is unknown
 * @typedef {Record<string, Value>} Row
 * @typedef {{ notes: string[], failure?: string }} Document
 *
 * @typedef {object} Overview
 * @property {string | null} program
 * @property {string | null} command
 * @property {string | null} note
 * @property {string | null} collector
 * @property {number | null} rate
 * @property {number | null} status
 * @property {number} files
 * @property {number} processes
 * @property {number} threads
 * @property {number | null} elapsed
 * @property {number | null} user_time
 * @property {number | null} system_time
 * @property {number} [samples]
 * @property {number} [lost]
 *
 * @typedef {object} TableMembers
 * @property {Row[]} rows
 * @property {Record<string, number | null>} totals
 * @property {Record<string, string>} basis
 * @property {number} omitted_rows
 * @property {string[]} [remarks]
 * @typedef {Document & TableMembers} Table
 */

/** @type {Map<string, Promise<any>>} */
const loaded = new Map();

/** @param {string} name */
export function hasDocument(name) {
  return document.getElementById(`document-${name}`) !== null;
}

/** @param {string} name */
function inflate(name) {
  const packed = atob(document.getElementById(`document-${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = packed.charCodeAt(i);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate")));
}

/** @param {string} name */
export async function loadBytes(name) {
  return new Uint8Array(await inflate(name).arrayBuffer());
}

/**
 * Decodes the document on the first call.
 * @param {string} name
 * @returns {Promise<any>}
 */
export function loadDocument(name) {
  return remember(loaded, name, () => inflate(name).json());
}

/**
 * The map's value for a key, which is made if it is not there yet.
 * @template K, V
 * @param {Map<K, V>} map
 * @param {K} key
 * @param {() => V} make
 */
export function remember(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return /** @type {V} */ (map.get(key));
}
