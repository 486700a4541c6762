// One function, with those that call it and those that it calls.

/** @import { CallTree } from "#model/call_tree.js" */
/** @import { Site } from "#model/places.js" */
/** @import { Costs } from "#model/stacks.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
import { findSites } from "#model/places.js";
import { loadProfile } from "#model/profile.js";
import { isHiding, shown } from "#model/summary.js";
import { h } from "#ui/dom.js";
import { filterPanel, nothingSelected, selectionOf } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { callersLink, functionButtons, placeOf, functionLink } from "#ui/links.js";
import { shareCell, table } from "#ui/table.js";
import { basis, card, empty, tile } from "#ui/widgets.js";

/**
 * The group of a site, or with none the costliest of all.
 * @param {CallTree} tree
 * @param {Costs} flat
 * @param {Site | undefined} site
 */
function chooseGroup({ grouping }, { self }, site) {
  if (!site) return self.reduce((best, cost, group) => (cost > self[best] ? group : best), 0);
  return self.findIndex(
    (_, group) =>
      grouping.value(group, grouping.keys[0]) === site.inline &&
      grouping.value(group, "module") === site.module,
  );
}

/** @param {State} state */
function noSuchFunction(state) {
  const name = state.name ?? state.function;
  const hint = isHiding(state) ? " that is shown. Choose All code." : " of this run.";
  return empty("No such function", `${name} is on no stack${hint}`, null);
}

/**
 * @param {string} name
 * @param {CallTree} tree
 * @param {Float64Array} costs  by group
 * @param {Metric} metric
 * @param {number} whole  the function's own total
 */
function neighbourTable(name, { grouping }, costs, metric, whole) {
  const groups = [...costs.keys()].filter((group) => costs[group]);
  if (!groups.length) return h("p", "faint", "None was seen.");
  const nameOf = (/** @type {number} */ group) => grouping.value(group, grouping.keys[0]);
  const moduleOf = (/** @type {number} */ group) => grouping.value(group, "module");
  const linkOf = (/** @type {number} */ group) =>
    callersLink(placeOf(grouping.keys[0], nameOf(group), moduleOf(group)));
  /** @type {Column<number>[]} */
  const columns = [
    {
      title: "Total",
      kind: "figure",
      basis: metric.basis,
      value: (group) => costs[group],
      cell: (group) => shareCell(format.amount(costs[group], metric), costs[group] / whole),
    },
    {
      title: "Function",
      kind: "name",
      value: nameOf,
      cell: (group) => functionLink(nameOf(group), linkOf(group)),
    },
    { title: "Module", kind: "plain", value: moduleOf },
  ];
  return table(name, columns, groups, "-Total");
}

/** @param {State} state */
export async function callersView(state) {
  const profile = await loadProfile(shown("profile", state));
  const selection = selectionOf(profile, state);
  const { metric } = selection;
  const filters = filterPanel(profile, selection);
  const slices = profile.select(selection);
  if (!slices.length) return [filters, nothingSelected(profile, selection)];
  if (!metric.has_callers) {
    const reason = `This run counted ${metric.name} by instruction, without stacks.`;
    return [filters, empty("No callers", reason, "payoff sim --models cache,calls ./program")];
  }

  const isAsked = Boolean(state.name ?? state.function);
  const site = isAsked ? findSites(profile, metric, state)[0] : undefined;
  if (isAsked && !site) return [filters, noSuchFunction(state)];
  const key = site && site.inline !== site.function ? "inline" : "function";
  const tree = profile.tree(key);
  const costs = profile.weigh(tree, slices, metric);
  const flat = profile.flatten([key, "module"], slices, metric);
  const group = chooseGroup(tree, flat, site);
  const { [key]: name, module } = tree.grouping.row(group);
  const { callers, callees } = tree.neighbours(costs, group);
  const costTile = (/** @type {number} */ amount, /** @type {string} */ label) => {
    const share = format.percent(amount / profile.whole(metric));
    return tile(
      format.amount(amount, metric),
      `${label} · ${share} of the run`,
      basis(metric.basis),
    );
  };
  const subject = h(
    "section",
    "card",
    h(
      "div",
      "toolbar",
      h("h2", "code", name),
      h("span", "faint", module, key === "inline" && ", inlined"),
      h("span", "push"),
      functionButtons(placeOf(key, name, module), "callers"),
    ),
    h(
      "div",
      "tiles",
      costTile(flat.total[group], "with callees"),
      costTile(flat.self[group], "self"),
    ),
  );
  const hint = h("span", "faint", "shares are of this function's total");
  const sides = [
    card(
      ["Called by", hint],
      neighbourTable("called-by", tree, callers, metric, flat.total[group]),
    ),
    card("Calls", neighbourTable("calls", tree, callees, metric, flat.total[group])),
  ];
  return [filters, subject, h("div", "halves ragged", sides)];
}
