/** @import { Branch } from "#model/branches.js" */
/** @import { Site } from "#model/places.js" */
/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { State } from "#ui/state.js" */
import { bottomUp, topDown } from "#model/branches.js";
import { remember } from "#model/documents.js";
import { textOf } from "#model/grouping.js";
import { findSites } from "#model/places.js";
import { loadProfile } from "#model/profile.js";
import { shown } from "#model/summary.js";
import { h } from "#ui/dom.js";
import {
  filterPanel,
  inlinedParts,
  nothingSelected,
  selectionOf,
  splitChoice,
} from "#ui/filters.js";
import { flameGraph } from "#ui/flame_graph.js";
import * as format from "#ui/format.js";
import { functionButtons, placeOf } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { linkWith } from "#ui/state.js";
import { basis, button, choice, facts, legend } from "#ui/widgets.js";
import { searchField } from "#views/flame_search.js";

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
    const tree = profile.tree("function");
    const { grouping, groups } = tree;
    const { self } = profile.weigh(tree, profile.everything(metric), metric);
    const byFunction = new Float64Array(grouping.count);
    for (let node = 1; node < self.length; node++) byFunction[groups[node]] += self[node];
    const others = [...byFunction.keys()].filter((group) => !grouping.value(group, "own"));
    const modules = Map.groupBy(others, (group) => textOf(grouping.value(group, "module")));
    const costs = [...modules].map(([module, members]) => ({
      module,
      cost: members.reduce((sum, group) => sum + byFunction[group], 0),
    }));
    return costs
      .filter(({ module, cost }) => module && cost && !isKernel(module))
      .sort((a, b) => b.cost - a.cost)
      .slice(0, TINTS)
      .map(({ module }) => module);
  });
}

/** @param {string} module */
function isKernel(module) {
  return module.startsWith("[kernel");
}

/**
 * @param {Profile} profile
 * @param {{ module: string | null, isOwn?: boolean }} branch
 */
function colourOf(profile, { module, isOwn }) {
  if (module === null) return "heading";
  if (isKernel(module)) return "kernel";
  if (isOwn && module) return "own";
  return `library tint-${tintedLibraries(profile).indexOf(module) + 1}`;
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
 * @param {Profile} profile
 * @param {Branch} zoomed
 * @param {string} key
 * @param {State} state
 */
function caption(profile, zoomed, key, state) {
  /** @type {[string, string][]} */
  const colours = tintedLibraries(profile).map((module) => [
    colourOf(profile, { module }),
    profile.userModules.has(module) ? `libraries in ${module}` : module,
  ]);
  const owners = legend([
    ["own", "your code"],
    ...colours,
    ["kernel", "kernel"],
    ["library", "other"],
  ]);
  if (!state.zoom || !zoomed.id) {
    return h("div", "toolbar", owners, h("span", "faint push", "Click a box to zoom to it"));
  }
  const place = placeOf(key, zoomed.name, zoomed.module);
  return h(
    "div",
    "toolbar",
    owners,
    h("b", "code push cut", shortName(zoomed.name)),
    zoomed.module !== null && functionButtons(place, "flame"),
    button(linkWith({ zoom: null }), "Zoom out"),
  );
}

/**
 * Inlined calls are shown if they are asked for, or if a link leads to one.
 * @param {State} state
 * @param {Site | undefined} site  that a link leads to
 */
function frameKey({ frames }, site) {
  if (frames === "inline" || frames === "function") return frames;
  return site && site.inline !== site.function ? "inline" : "function";
}

/**
 * The flame graph of the selected costs, with its controls.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {State} state
 */
export async function flameCard(profile, selection, state) {
  const { metric } = selection;
  const slices = profile.select(selection);
  if (!slices.length) return nothingSelected(profile, selection);
  const direction = state.direction === "up" ? "up" : "down";
  const site = (state.name ?? state.function) ? findSites(profile, metric, state)[0] : undefined;
  const key = frameKey(state, site);
  const tree = profile.tree(key);
  const shape = direction === "up" ? bottomUp : topDown;
  const grow = (/** @type {number[]} */ some) =>
    profile.recall(some, metric, `${direction} ${key}`, () =>
      shape(tree, profile.weigh(tree, some, metric)),
    );
  const { split, control } = splitChoice(profile, state);
  const root = split ? splitRoot(profile, selection, split, grow) : grow(slices);
  const { graph, zoomed, drawn } = flameGraph(root, state.zoom, {
    classes: (branch) => colourOf(profile, branch),
    describe: (branch) => describe(profile, selection, branch),
  });

  const search = searchField({ profile, metric, slices, key, drawn }, state.search, site);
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
  const parts = key === "function" && (await inlinedParts(profile, selection, state));
  return h(
    "section",
    "card",
    controls,
    parts,
    caption(profile, zoomed, key, state),
    graph,
    warning,
  );
}

/** @param {State} state */
export async function flameView(state) {
  const profile = await loadProfile(shown("profile", state));
  const selection = selectionOf(profile, state);
  return [filterPanel(profile, selection), await flameCard(profile, selection, state)];
}
