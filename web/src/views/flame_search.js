// Marks the boxes of a flame graph whose names hold what is typed, and says what they cost in all.
// Inlined functions are found even where they have no box: then their hosts are marked.

/** @import { Branch } from "#model/branches.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { Site } from "#model/places.js" */
/** @import { Profile } from "#model/profile.js" */
import { testOf, valueAt } from "#model/places.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { linkWith, noteChange } from "#ui/state.js";

/**
 * @typedef {object} Graph
 * @property {Profile} profile
 * @property {Metric} metric
 * @property {number[]} slices
 * @property {string} key  that names its boxes
 * @property {Map<Element, { branch: Branch }>} drawn
 *
 * @typedef {(name: string) => boolean} Matches
 */

/**
 * What the stacks that pass through a match cost, and the functions that one is inlined into.
 * @param {Graph} graph
 * @param {Matches} matches
 */
function measure({ profile, metric, slices }, matches) {
  const amounts = profile.charge(testOf(profile, "inline", matches), slices, metric);
  const hosts = new Set();
  let amount = 0;
  for (let place = 0; place < amounts.length; place++) {
    if (!amounts[place]) continue;
    amount += amounts[place];
    const host = valueAt(profile, "function", place);
    if (host !== valueAt(profile, "inline", place)) hosts.add(host);
  }
  return { amount, hosts };
}

/**
 * Gives the words for what was found.
 * @param {Graph} graph
 * @param {Matches | null} matches  null ends the search
 */
function mark(graph, matches) {
  const { profile, metric, key, drawn } = graph;
  const { amount, hosts } = matches ? measure(graph, matches) : { amount: 0, hosts: new Set() };
  if (key === "inline") hosts.clear();
  for (const [element, { branch }] of drawn) {
    const isMatch = branch.module !== null && Boolean(matches?.(branch.name));
    element.classList.toggle("match", isMatch);
    element.classList.toggle("host", !isMatch && hosts.has(branch.name));
    element.classList.toggle("other", Boolean(matches) && !isMatch && !hosts.has(branch.name));
  }
  if (!matches || !amount) return matches && "No match";
  const share = format.percent(amount / profile.whole(metric));
  return [
    hosts.size > 0 && h("a", { href: linkWith({ frames: "inline", zoom: null }) }, "Show inlined"),
    h("span", "faint", " Matches, with callees: "),
    `${format.amount(amount, metric)} · ${share} of the run`,
  ];
}

/**
 * @param {Graph} graph
 * @param {string | undefined} text
 * @param {Site | undefined} site  that a link leads to; only its whole name matches
 */
export function searchField(graph, text, site) {
  const exact = site && String(site.inline);
  const attributes = {
    id: "search",
    type: "search",
    placeholder: "Search  /",
    "data-focus": "search",
  };
  const input = h("input", {
    ...attributes,
    value: exact ?? text,
    "aria-label": "Search functions",
  });
  const found = h("output", { id: "found" });
  const show = (/** @type {Matches | null} */ matches) =>
    found.replaceChildren(h("span", {}, mark(graph, matches)));
  function search() {
    const wanted = input.value.trim().toLowerCase();
    show(wanted ? (name) => name.toLowerCase().includes(wanted) : null);
  }
  input.addEventListener("input", () => {
    // Typing must not change which frames are drawn.
    const unlinked = site && { function: null, name: null, frames: graph.key };
    noteChange({ search: input.value || null, ...unlinked });
    input.defaultValue = input.value;
    search();
  });
  if (site) show((name) => name === exact);
  else if (text) search();
  return h("span", "field push", found, input);
}
