// This run against the baseline. What counts as a change is `payoff diff`'s verdict.

/** @import { Branch } from "#model/branches.js" */
/** @import { Overview, Row, Table, Value } from "#model/documents.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { Profile } from "#model/profile.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
import { compareBranches, topDown } from "#model/branches.js";
import { hasDocument, loadDocument } from "#model/documents.js";
import { loadProfile } from "#model/profile.js";
import { shown } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import { codeChoice } from "#ui/filters.js";
import { flameGraph } from "#ui/flame_graph.js";
import * as format from "#ui/format.js";
import { functionLink, sourceLink } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { table } from "#ui/table.js";
import { basis, choice, empty, facts, legend, menu, notes } from "#ui/widgets.js";

/**
 * @typedef {{ before: number, after: number, verdict: Value }} Change
 *
 * @typedef {object} DiffMembers
 * @property {Overview & { repeats: number }} before
 * @property {Overview & { repeats: number }} after
 * @property {string} metric  the main one
 * @property {Record<string, Change>} overall  by metric, and "elapsed"
 * @typedef {Table & DiffMembers} Diff
 */

const LEVELS = { module: "Module", function: "Function", loop: "Loop", line: "Line" };

/** @type {Record<string, string>} */
const TITLES = { elapsed: "Elapsed time", time: "CPU time", wait_time: "Waits" };

/**
 * @param {Row} row
 * @param {string} name  of a metric
 * @returns {Change}
 */
function changeOf(row, name) {
  const [before, after] = [Number(row[`${name}_before`]), Number(row[`${name}_after`])];
  return { before, after, verdict: row[`${name}_verdict`] };
}

/**
 * @param {Change | undefined} change
 * @returns {"worse" | "better" | "steady"}
 */
function direction(change) {
  if (change?.verdict === "grew" || change?.verdict === "new") return "worse";
  return change?.verdict === "shrank" || change?.verdict === "gone" ? "better" : "steady";
}

/**
 * As in the terminal, only a change that is more than noise gets a percentage.
 * @param {Change} change
 */
function verdictText(change) {
  const { before, after, verdict } = change;
  if (verdict == null) return null;
  const mark = { worse: "▲ ", better: "▼ ", steady: "" }[direction(change)];
  const size = { grew: after / before - 1, shrank: Math.min(1 - after / before, 0.999) }[verdict];
  const text = `${mark}${verdict}${size ? ` ${format.percent(size)}` : ""}`;
  return h("span", `verdict ${direction(change)}`, text);
}

/** @param {{ unit: string }} metric */
function formatterOf(metric) {
  return metric.unit === "ns" ? format.seconds : format.count;
}

/** @param {Diff["before"]} side */
function sideName({ repeats, files, note, command }) {
  const several = repeats > 1 ? `mean of ${repeats} runs` : files > 1 && `sum of ${files} ranks`;
  return [several, note ?? command].filter(Boolean).join(" · ");
}

/**
 * @param {Diff} diff
 * @param {Metric[]} metrics  those that it compares
 * @param {Metric} metric  the chosen one
 */
function summary(diff, metrics, metric) {
  const elapsed = { name: "elapsed", unit: "ns", basis: "measured" };
  const rows = [elapsed, ...metrics]
    .filter(({ name }) => name in diff.overall && (name in TITLES || name === metric.name))
    .map((each) => {
      const [change, write] = [diff.overall[each.name], formatterOf(each)];
      const title = h("th", { scope: "row" }, TITLES[each.name] ?? each.name, basis(each.basis));
      const cells = [write(change.before), "→", write(change.after), verdictText(change)];
      return h(
        "tr",
        {},
        title,
        cells.map((content) => h("td", "figure", content)),
      );
    });
  const sides = facts([
    ["Before", sideName(diff.before)],
    ["After", sideName(diff.after)],
  ]);
  const figures = h("table", { id: "overall" }, h("tbody", {}, rows));
  return h("section", "card", h("div", "halves ragged", figures, sides), notes(diff.notes));
}

/**
 * @param {Profile} profile
 * @param {string} name  of the metric, which a run that never waited may lack
 * @returns {Branch}
 */
function wholeTree(profile, name) {
  const metric = profile.metric(name);
  const tree = profile.tree("function");
  const slices = metric.name === name ? profile.everything(metric) : [];
  return topDown(tree, profile.weigh(tree, slices, metric));
}

/**
 * The tree of one run, with the means of both. The costlier has more to show at first: what a fix
 * removed has no width after it.
 * @param {Diff} diff
 * @param {Profile[]} profiles
 * @param {Metric} metric
 * @param {State} state
 */
function comparedTree({ overall }, profiles, metric, { widths }) {
  const [old, current] = profiles.map((profile) => wholeTree(profile, metric.name));
  const { before: was, after: is } = overall[metric.name];
  const unit = metric.unit === "ns" ? 1e9 : 1;
  /** @type {(before: number, after: number) => { before: number, after: number }} */
  const means = (before, after) => ({
    before: before && (before / old.amount) * was * unit,
    after: after && (after / current.amount) * is * unit,
  });
  const side =
    ["before", "after"].find((name) => name === widths) ?? (was > is ? "before" : "after");
  const root =
    side === "before"
      ? compareBranches(old, [current], means)
      : compareBranches(current, [old], (after, before) => means(before, after));
  return { root, side };
}

/**
 * @param {Diff} diff  by function
 * @param {Profile[]} profiles
 * @param {Metric} metric
 * @param {State} state
 */
function flameCard(diff, profiles, metric, state) {
  const { root, side } = comparedTree(diff, profiles, metric, state);
  const rows = new Map(diff.rows.map((row) => [row.full_name, row]));
  /** @param {Branch} branch */
  function changesOf({ id, name }) {
    const row = id ? rows.get(name) : undefined;
    return row ? [changeOf(row, metric.name), changeOf(row, `total_${metric.name}`)] : [];
  }
  /** @param {Branch} branch */
  function describe(branch) {
    const { before = 0, after = 0 } = branch.compared ?? {};
    const [self, total] = changesOf(branch).map(verdictText);
    return [
      h("strong", "code", branch.name),
      facts([
        ["Before", format.amount(before, metric)],
        ["After", format.amount(after, metric)],
        ["Self, everywhere", self],
        ["Total, everywhere", total],
        ["Basis", basis(metric.basis)],
      ]),
    ];
  }
  /** @param {Branch} branch */
  function classes(branch) {
    const [self, total] = changesOf(branch).map(direction);
    return self === "steady" && total !== "steady" ? `total-${total}` : (self ?? "steady");
  }
  const toolbar = h(
    "div",
    "toolbar",
    choice("widths", side, { after: "Widths after", before: "Widths before" }),
    h("span", "push"),
    legend([
      ["worse", "▲ self grew"],
      ["total-worse", "△ only its total grew"],
      ["better", "▼ self shrank"],
      ["total-better", "▽ only its total shrank"],
      ["steady", "within noise"],
    ]),
  );
  const graph = root.amount > 0 && flameGraph(root, state.zoom, { classes, describe }).graph;
  return h("section", "card", toolbar, graph);
}

/**
 * A bar to the right of the middle for growth, and to the left for the opposite.
 * @param {Change} change
 * @param {number} largest
 */
function changeBar(change, largest) {
  const fraction = (change.after - change.before) / largest;
  const style = `left: ${css(0.5 + Math.min(fraction, 0) / 2)}; width: ${css(Math.abs(fraction) / 2)}`;
  return h("span", "change-bar", h("span", { class: direction(change), style }));
}

/**
 * @param {string} by
 * @param {(row: Row) => boolean} isGone
 * @returns {(Column<Row> | false)[]}
 */
function keyColumns(by, isGone) {
  return [
    by === "module" && { title: "Module", kind: "name", value: (row) => row.module },
    by === "loop" && { title: "Loop", kind: "plain", value: (row) => row.loop ?? "outside loops" },
    by === "line" && {
      title: "Line",
      kind: "name",
      value: (row) => (row.file ? format.place(row.file, row.line) : "no line"),
    },
    (by === "function" || by === "loop") && {
      title: "Function",
      kind: "name",
      value: (row) => row.full_name,
      cell: (row) =>
        isGone(row) ? shortName(row.full_name) : functionLink(row.full_name, sourceLink(row)),
    },
  ];
}

/**
 * Before, after and the verdict, for a metric or for its total with callees.
 * @param {Metric} metric
 * @param {string} name
 * @param {string[]} titles
 * @returns {Column<Row>[]}
 */
function changeColumns(metric, name, [before, after, verdict]) {
  /** @type {(title: string, side: "before" | "after") => Column<Row>} */
  const figure = (title, side) => ({
    title,
    kind: "figure",
    value: (row) => changeOf(row, name)[side],
    cell: (row) => formatterOf(metric)(changeOf(row, name)[side]),
  });
  const cell = (/** @type {Row} */ row) => verdictText(changeOf(row, name));
  return [
    figure(before, "before"),
    figure(after, "after"),
    { title: verdict, kind: "plain", value: (row) => changeOf(row, name).verdict, cell },
  ];
}

/**
 * @param {Diff} diff
 * @param {string} by
 * @param {Metric} metric
 */
function changesTable(diff, by, metric) {
  const { name } = metric;
  const total = `total_${name}` in diff.overall ? `total_${name}` : name;
  const difference = (/** @type {Row} */ row) => Number(row[`${name}_change`]);
  const rows = diff.rows.filter((row) => row[`${total}_before`] || row[`${total}_after`]);
  const largest = Math.max(...rows.map((row) => Math.abs(difference(row)))) || 1;
  // They come in the order of the main metric.
  if (name !== diff.metric) rows.sort((a, b) => Math.abs(difference(b)) - Math.abs(difference(a)));
  /** @type {Column<Row>} */
  const change = {
    title: "Change",
    kind: "figure",
    basis: metric.basis,
    value: difference,
    cell: (row) => [
      difference(row) > 0 && "+",
      formatterOf(metric)(difference(row)),
      changeBar(changeOf(row, name), largest),
    ],
  };
  const columns = [
    ...keyColumns(by, (row) => !row[`${total}_after`]),
    ...changeColumns(metric, name, ["Before", "After", "Verdict"]).toSpliced(2, 0, change),
    ...(total === name
      ? []
      : changeColumns(metric, total, ["Total before", "Total after", "Total's verdict"])),
  ];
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
  /** @type {[Diff, Diff, Profile, Profile]} */
  const [functions, chosen, ...profiles] = await Promise.all([
    loadDocument(shown("diff-function", state)),
    loadDocument(shown(`diff-${by}`, state)),
    loadProfile(shown("baseline", state)),
    loadProfile(shown("profile", state)),
  ]);
  const byName = new Map(
    profiles.flatMap(({ metrics }) => metrics).map((each) => [each.name, each]),
  );
  const metrics = [...byName.values()].filter(({ name }) => name in functions.overall);
  const named = (/** @type {string | undefined} */ wanted) =>
    metrics.find(({ name }) => name === wanted);
  const metric = named(state.metric) ?? named(functions.metric) ?? metrics[0];
  const metricMenu = menu(
    "Metric",
    "metric",
    metric.name,
    metrics.map(({ name }) => [name, name]),
  );
  const hint = h(
    "span",
    "faint push",
    "The first figures are a row's own; totals add what it calls",
  );
  return [
    summary(functions, metrics, metric),
    h("div", "toolbar", metricMenu, codeChoice()),
    flameCard(functions, profiles, metric, state),
    h(
      "section",
      "card",
      h("div", "toolbar", choice("by", by, LEVELS), hint),
      changesTable(chosen, by, metric),
    ),
  ];
}
