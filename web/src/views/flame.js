/** @import { Branch } from "#model/branches.js" */
/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { State } from "#ui/state.js" */
import { bottomUp, topDown } from "#model/branches.js";
import { remember } from "#model/documents.js";
import { textOf } from "#model/grouping.js";
import { loadProfile } from "#model/profile.js";
import { h } from "#ui/dom.js";
import { filterPanel, nothingSelected, selectionOf, splitChoice } from "#ui/filters.js";
import { flameGraph } from "#ui/flame_graph.js";
import * as format from "#ui/format.js";
import { functionButtons } from "#ui/links.js";
import { linkWith, noteChange } from "#ui/state.js";
import { basis, button, choice, facts, legend } from "#ui/widgets.js";

const TINTS = 4;

/**
 * A root with a branch for each thread, or CPU, or whatever `key` is.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {string} key
 * @param {(slices: number[]) => Branch} grow
 * @returns {Branch}
 */
function splitRoot(profile, selection, key, grow) {
  const parts = profile.divide(selection, [key]).map(({ row, slices, amount }) => ({
    id: String(profile.data.slices[key].values.indexOf(row[key])),
    name: `${key} ${textOf(row[key]) || "unknown"}`,
    module: null,
    amount,
    self: null,
    children: (/** @type {number} */ least) => grow(slices).children(least),
  }));
  const amount = parts.reduce((sum, part) => sum + part.amount, 0);
  const children = (/** @type {number} */ least) => parts.filter((part) => part.amount >= least);
  return { id: "", name: "all", module: null, amount, self: null, children };
}

/** @type {Map<Profile, string[]>} */
const tintedByProfile = new Map();

/**
 * The libraries that get a colour of their own: those that cost most in the whole run.
 * @param {Profile} profile
 */
function tintedLibraries(profile) {
  return remember(tintedByProfile, profile, () => {
    const metric = profile.metric();
    const slices = profile.select({ metric, where: {}, buckets: null });
    const { self, grouping } = profile.flatten(["module"], slices, metric);
    const costs = [...self].map((cost, group) => ({
      module: textOf(grouping.value(group, "module")),
      cost,
    }));
    return costs
      .filter(({ module, cost }) => module && cost && ownerOf(profile, module) === "library")
      .sort((a, b) => b.cost - a.cost)
      .slice(0, TINTS)
      .map(({ module }) => module);
  });
}

/**
 * @param {Profile} profile
 * @param {string | null} module
 */
function ownerOf(profile, module) {
  if (module === null) return "heading";
  if (profile.userModules.has(module)) return "own";
  return module.startsWith("[kernel") ? "kernel" : "library";
}

/**
 * @param {Profile} profile
 * @param {string | null} module
 */
function colourOf(profile, module) {
  return `${ownerOf(profile, module)} tint-${tintedLibraries(profile).indexOf(module ?? "") + 1}`;
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Branch} branch
 */
function describe(profile, { metric }, { name, module, amount, self }) {
  const withShare = (/** @type {number} */ part) =>
    `${format.amount(part, metric)} · ${format.percent(part / profile.whole(metric))}`;
  return [
    h("strong", "code", name),
    facts([
      ["Module", module || null],
      [self === null ? format.title(metric.name) : "With callees", withShare(amount)],
      ["Self", self !== null && withShare(self)],
      ["Basis", basis(metric.basis)],
    ]),
  ];
}

/**
 * Marks the boxes whose names hold the text as it is typed, and says what they cost in all.
 * @param {string} text
 * @param {string} frames  as drawn, which typing must not change
 * @param {Map<Element, { branch: Branch }>} drawn
 * @param {(matches: (name: string) => boolean) => string} measure
 */
function searchField(text, frames, drawn, measure) {
  const attributes = { id: "search", type: "search", placeholder: "Search  /", value: text };
  const input = h("input", { ...attributes, "aria-label": "Search functions" });
  const found = h("output", { id: "found" });
  function mark() {
    const wanted = input.value.toLowerCase();
    const matches = (/** @type {string} */ name) => name.toLowerCase().includes(wanted);
    for (const [element, { branch }] of drawn) {
      const isMatch = branch.module !== null && matches(branch.name);
      element.classList.toggle("match", Boolean(wanted) && isMatch);
      element.classList.toggle("other", Boolean(wanted) && !isMatch);
    }
    found.value = wanted && measure(matches);
  }
  input.addEventListener("input", () => {
    noteChange({ search: input.value || null, frames });
    mark();
  });
  if (text) mark();
  return h("span", "field push", found, input);
}

/**
 * @param {Profile} profile
 * @param {Branch} zoomed
 * @param {State} state
 */
function caption(profile, zoomed, state) {
  /** @type {[string, string][]} */
  const colours = tintedLibraries(profile).map((module) => [colourOf(profile, module), module]);
  if (profile.userModules.size) colours.unshift(["own", "your code"]);
  const owners = legend([...colours, ["kernel", "kernel"], ["library", "other"]]);
  if (!state.zoom || !zoomed.id) {
    return h("div", "toolbar", owners, h("span", "faint push", "Click a box to zoom to it"));
  }
  const place = { function: zoomed.name, module: zoomed.module };
  return h(
    "div",
    "toolbar",
    owners,
    h("b", "code push cut", format.shortName(zoomed.name)),
    zoomed.module !== null && functionButtons(place, "flame"),
    button(linkWith({ zoom: null }), "Zoom out"),
  );
}

/**
 * Inlined calls are shown if they are asked for, or if the search is for one.
 * @param {Profile} profile
 * @param {State} state
 */
function frameKey(profile, { frames, search }) {
  if (frames === "inline" || frames === "function") return frames;
  return search && profile.isOnlyInlined(search) ? "inline" : "function";
}

/**
 * The flame graph of the selected costs, with its controls.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {State} state
 */
export function flameCard(profile, selection, state) {
  const { metric } = selection;
  const slices = profile.select(selection);
  if (!slices.length) return nothingSelected(profile, selection);
  const direction = state.direction === "up" ? "up" : "down";
  const key = frameKey(profile, state);
  const tree = profile.tree(key);
  const shape = direction === "up" ? bottomUp : topDown;
  const grow = (/** @type {number[]} */ some) => shape(tree, profile.weigh(tree, some, metric));
  const { split, control } = splitChoice(profile, state);
  const root = split ? splitRoot(profile, selection, split, grow) : grow(slices);
  const { graph, zoomed, drawn } = flameGraph(root, state.zoom, {
    classes: (branch) => colourOf(profile, branch.module),
    describe: (branch) => describe(profile, selection, branch),
  });

  const search = searchField(state.search ?? "", key, drawn, (matches) => {
    const isWanted = (/** @type {number} */ group) =>
      matches(textOf(tree.grouping.value(group, key)));
    const amount = tree.costThrough(profile.weigh(tree, slices, metric), isWanted);
    const share = format.percent(amount / profile.whole(metric));
    return amount ? `${format.amount(amount, metric)} · ${share}` : "No match";
  });
  const controls = h(
    "div",
    "toolbar",
    choice("direction", direction, { down: "Top-down", up: "Bottom-up" }),
    choice("frames", key, { function: "As compiled", inline: "With inlined calls" }),
    control,
    search,
  );
  const caveat = `This run has no callers for ${metric.name}. To get them: payoff sim --models cache,calls`;
  const warning = !metric.has_callers && h("p", "faint", caveat);
  return h("section", "card", controls, caption(profile, zoomed, state), graph, warning);
}

/** @param {State} state */
export async function flameView(state) {
  const profile = await loadProfile();
  const selection = selectionOf(profile, state);
  return [filterPanel(profile, selection), flameCard(profile, selection, state)];
}
