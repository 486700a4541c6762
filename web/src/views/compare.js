// This run against the baseline. What counts as a change is `payoff diff`'s verdict.

/** @import { Branch } from "#model/branches.js" */
/** @import { Overview, Row, Table } from "#model/documents.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { Profile } from "#model/profile.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
import { compareBranches, topDown } from "#model/branches.js";
import { hasDocument, loadDocument } from "#model/documents.js";
import { loadProfile } from "#model/profile.js";
import { css, h } from "#ui/dom.js";
import { flameGraph } from "#ui/flame_graph.js";
import * as format from "#ui/format.js";
import { functionLink, sourceLink } from "#ui/links.js";
import { table } from "#ui/table.js";
import { basis, choice, empty, facts, legend, notes, tile } from "#ui/widgets.js";

/** @typedef {{ before: Overview, after: Overview, runs_before: number, runs_after: number }} Sides */
/** @typedef {Table & Sides & { metric: string, verdict: string }} Diff */

const LEVELS = { module: "Module", function: "Function", loop: "Loop", line: "Line" };

/**
 * @param {unknown} verdict
 * @returns {"worse" | "better" | "steady"}
 */
function direction(verdict) {
  if (verdict === "grew" || verdict === "new") return "worse";
  return verdict === "shrank" || verdict === "gone" ? "better" : "steady";
}

/**
 * As in the terminal, only a change that is more than noise gets a percentage.
 * @param {unknown} verdict
 * @param {number} ratio  after over before
 */
function verdictText(verdict, ratio) {
  const mark = { worse: "▲ ", better: "▼ ", steady: "" }[direction(verdict)];
  const hasSize = verdict === "grew" || verdict === "shrank";
  const size = hasSize ? ` ${format.percent(Math.abs(ratio - 1))}` : "";
  return h("span", `verdict ${direction(verdict)}`, `${mark}${verdict}${size}`);
}

/** @param {Metric} metric */
function formatterOf(metric) {
  return metric.unit === "ns" ? format.seconds : format.count;
}

/**
 * @param {Diff} diff
 * @param {Metric} metric
 */
function summary(diff, metric) {
  const [before, after] = ["before", "after"].map((side) =>
    Number(diff.totals[`${diff.metric}_${side}`]),
  );
  /** @type {(side: string, total: number, run: Overview) => HTMLElement} */
  const sideTile = (side, total, run) => {
    const name = `${run.files > 1 ? `mean of ${run.files} · ` : ""}${run.note ?? run.command}`;
    return tile(formatterOf(metric)(total), h("span", "cut", `${side}: ${name}`));
  };
  const tiles = [
    sideTile("before", before, diff.before),
    sideTile("after", after, diff.after),
    tile(verdictText(diff.verdict, after / before), `${diff.metric} in all`, basis(metric.basis)),
  ];
  return h("section", "card", h("div", "tiles", tiles), notes(diff.notes));
}

/**
 * @param {Profile} profile
 * @param {string} name  of the metric
 */
function wholeTree(profile, name) {
  const metric = profile.metric(name);
  const tree = profile.tree("function");
  const slices = profile.select({ metric, where: {}, buckets: null });
  return topDown(tree, profile.weigh(tree, slices, metric));
}

/**
 * @param {Diff} diff  by function
 * @param {Metric} metric
 * @param {State} state
 */
async function flameCard(diff, metric, state) {
  const profiles = await Promise.all([loadProfile("baseline"), loadProfile()]);
  const [old, current] = profiles.map((profile) => wholeTree(profile, diff.metric));
  /** @type {(before: number, after: number) => { before: number, after: number }} */
  const means = (before, after) => ({
    before: before / diff.runs_before,
    after: after / diff.runs_after,
  });
  // The costlier run has more to show: what a fix removed has no width after it.
  const { before: was, after: is } = means(old.amount, current.amount);
  const side =
    ["before", "after"].find((name) => name === state.widths) ?? (was > is ? "before" : "after");
  const root =
    side === "before"
      ? compareBranches(old, [current], means)
      : compareBranches(current, [old], (after, before) => means(before, after));

  const rows = new Map(diff.rows.map((row) => [row.function, row]));
  const rowOf = (/** @type {Branch} */ branch) => (branch.id ? rows.get(branch.name) : undefined);
  /** @param {Branch} branch */
  function describe(branch) {
    const { before = 0, after = 0 } = branch.compared ?? {};
    const row = rowOf(branch);
    const verdict = row && verdictText(row.verdict, 1 + Number(row.relative_change));
    return [
      h("strong", "code", branch.name),
      facts([
        ["Before", format.amount(before, metric)],
        ["After", format.amount(after, metric)],
        ["Self, everywhere", verdict],
        ["Basis", basis(metric.basis)],
      ]),
    ];
  }
  const classes = (/** @type {Branch} */ branch) => direction(rowOf(branch)?.verdict);
  const toolbar = h(
    "div",
    "toolbar",
    choice("widths", side, { after: "Widths after", before: "Widths before" }),
    h("span", "faint push", `A function's self ${diff.metric}:`),
    legend([
      ["worse", "▲ grew"],
      ["better", "▼ shrank"],
      ["steady", "within noise"],
    ]),
  );
  const graph = root.amount > 0 && flameGraph(root, state.zoom, { classes, describe }).graph;
  return h("section", "card", toolbar, graph);
}

/**
 * A bar to the right of the middle for growth, and to the left for the opposite.
 * @param {number} fraction  of the largest change
 * @param {unknown} verdict
 */
function changeBar(fraction, verdict) {
  const style = `left: ${css(0.5 + Math.min(fraction, 0) / 2)}; width: ${css(Math.abs(fraction) / 2)}`;
  return h("span", "change-bar", h("span", { class: direction(verdict), style }));
}

/**
 * @param {string} by
 * @returns {(Column<Row> | false)[]}
 */
function keyColumns(by) {
  return [
    by === "module" && { title: "Module", kind: "name", value: (row) => row.module },
    by === "loop" && { title: "Loop", kind: "plain", value: (row) => row.loop ?? "outside loops" },
    by === "line" && {
      title: "Line",
      kind: "name",
      value: (row) => format.place(row.file, row.line),
    },
    (by === "function" || by === "loop") && {
      title: "Function",
      kind: "name",
      value: (row) => row.function,
      cell: (row) =>
        row.verdict === "gone" ? row.function : functionLink(row.function, sourceLink(row)),
    },
  ];
}

/**
 * @param {Diff} diff
 * @param {string} by
 * @param {Metric} metric
 */
function changesTable(diff, by, metric) {
  const figure = (/** @type {Row} */ row, /** @type {string} */ part) =>
    Number(row[`${diff.metric}_${part}`]);
  const rows = diff.rows.filter((row) => figure(row, "before") || figure(row, "after"));
  const largest = Math.max(...rows.map((row) => Math.abs(figure(row, "change")))) || 1;
  /** @type {(part: string) => Column<Row>} */
  const figureColumn = (part) => ({
    title: format.title(part),
    kind: "figure",
    basis: part === "change" ? metric.basis : null,
    value: (row) => figure(row, part),
    cell: (row) => [
      part === "change" && figure(row, part) > 0 && "+",
      formatterOf(metric)(figure(row, part)),
      part === "change" && changeBar(figure(row, part) / largest, row.verdict),
    ],
  });
  /** @type {Column<Row>} */
  const verdict = {
    title: "Verdict",
    kind: "plain",
    value: (row) => row.verdict,
    cell: (row) => verdictText(row.verdict, 1 + Number(row.relative_change)),
  };
  const columns = [...["before", "after", "change"].map(figureColumn), verdict, ...keyColumns(by)];
  const omitted = `${format.plural(diff.omitted_rows, "smaller row")} are only in payoff diff.`;
  return [table("changes", columns, rows), diff.omitted_rows > 0 && h("p", "faint", omitted)];
}

/** @param {State} state */
export async function compareView(state) {
  if (!hasDocument("baseline")) {
    const command = "payoff html AFTER.payoff --baseline BEFORE.payoff";
    return empty("No baseline", "To see what a change did, name the run from before it.", command);
  }
  const by = Object.keys(LEVELS).find((level) => level === state.by) ?? "function";
  /** @type {Diff[]} */
  const [functions, chosen] = await Promise.all([
    loadDocument("diff-function"),
    loadDocument(`diff-${by}`),
  ]);
  const metric = (await loadProfile()).metric(functions.metric);
  const levels = h("div", "toolbar", choice("by", by, LEVELS));
  return [
    summary(functions, metric),
    await flameCard(functions, metric, state),
    h("section", "card", levels, changesTable(chosen, by, metric)),
  ];
}
