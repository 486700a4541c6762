// Shortens the names of functions and types, but only as far as those in one view stay distinct.

/** @import { Value } from "#model/documents.js" */
import { h } from "#ui/dom.js";

const SHORT_ENOUGH = 32;

const OPERATOR = String.raw`operator ?(?:\(\)|\[\]|[-+*/%&|^~!=<>,]+)`;
const QUALIFIER = String.raw` \((?:or .*|[^()]*\.\w+(?::\d+)?)\)`; // a full name's file or aliases
const TOKEN = new RegExp(
  String.raw`${OPERATOR}|${QUALIFIER}|\(anonymous namespace\)|->|::|\w+|.`,
  "gsu",
);

/** @typedef {{ name: string, tokens: string[], isKept: boolean[] }} Draft */

/**
 * Whether a scope says nothing without the one around it, as a lambda or a closure does not.
 * @param {string} first  token
 */
function isNameless(first) {
  return first === "{" || first === "operator()";
}

/**
 * Leaves out what is in brackets and then, if need be, the outer scopes. Rust's <Type as Trait> is
 * no list of arguments, and keeps the last word of each path.
 * @param {string} name
 * @returns {Draft}
 */
function draftOf(name) {
  const tokens = [...(name.match(TOKEN) ?? [])];
  const starts = [0];
  let depth = 0;
  let isInImpl = false;
  const isKept = tokens.map((token, i) => {
    if (token === ">" || token === ")") depth = Math.max(depth - 1, 0);
    if (!depth) isInImpl = token === "<" && (i === 0 || tokens[i + 1] === "impl");
    const isPath = token === "::" || tokens[i + 1] === "::";
    const keeps = !depth || (isInImpl && depth === 1 && !isPath);
    if (token === "<" || token === "(") depth++;
    if (token === "::" && !depth && (tokens[i + 1] !== "<" || tokens[i + 2] === "impl"))
      starts.push(i + 1);
    return keeps;
  });
  const named = starts.filter((start) => !isNameless(tokens[start]));
  const draft = { name, tokens, isKept };
  for (const start of named.slice(-2)) {
    if (spell(draft).length > SHORT_ENOUGH) isKept.fill(false, 0, start);
  }
  return draft;
}

/** @param {Draft} draft */
function spell({ name, tokens, isKept }) {
  if (name.length <= SHORT_ENOUGH) return name;
  return tokens
    .map((token, i) => (isKept[i] ? token : isKept[i - 1] === false ? "" : "…"))
    .join("");
}

/**
 * Keeps the first word in which a name differs from another, and any signs that lead to it.
 * @param {Draft} draft
 * @param {Draft} rival
 */
function keepDifference({ tokens, isKept }, rival) {
  let at = tokens.findIndex((token, i) => token !== rival.tokens[i]);
  if (at < 0) return;
  do isKept[at] = true;
  while (/^[ ,]$/.test(tokens[at++]) && at < tokens.length);
}

/**
 * @param {Iterable<string>} names
 * @returns {Map<string, string>}
 */
function shorten(names) {
  const drafts = [...new Set(names)].map(draftOf);
  for (const alike of Map.groupBy(drafts, spell).values()) {
    for (const draft of alike) alike.forEach((rival) => keepDifference(draft, rival));
  }
  const entries = [...Map.groupBy(drafts, spell)].flatMap(([short, alike]) =>
    alike.map(({ name }) => /** @type {const} */ ([name, alike.length > 1 ? name : short])),
  );
  return new Map(entries);
}

/**
 * A name that shortenNames() will fill in, with the whole of it on hover.
 * @param {Value | undefined} name
 */
export function shortName(name) {
  const whole = String(name ?? "[unknown]");
  return h("span", { "data-name": whole, title: whole });
}

/**
 * Puts its short name at the start of each element that has a `data-name`.
 * @param {HTMLElement} view
 */
export function shortenNames(view) {
  const elements = [...view.querySelectorAll("[data-name]")];
  const names = elements.map((element) => String(element.getAttribute("data-name")));
  const short = shorten(names);
  elements.forEach((element, i) => element.prepend(String(short.get(names[i]))));
}
