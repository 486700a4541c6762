// What to change, as `payoff advise` ranks it. Each finding links to its evidence.

/** @import { Document, Table } from "#model/documents.js" */
/** @import { State } from "#ui/state.js" */
/** @import { Loop } from "#model/loops.js" */
import { loadDocument } from "#model/documents.js";
import { loadLoops, loopAt } from "#model/loops.js";
import { commandToMeasure, isHiding, shown } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { functionButtons, functionLink, inSource, loopLink, sourceLink } from "#ui/links.js";
import { linkTo } from "#ui/state.js";
import { bar, basis, button, card, empty, notes, tile } from "#ui/widgets.js";
import { triesCard } from "#views/tries.js";

/** @typedef {{ advice: string, speedup: number, basis: string }} Option */

/**
 * @typedef {object} Finding
 * @property {string} cause
 * @property {string | null} module
 * @property {string} function
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} source
 * @property {number | null} share
 * @property {number | null} speedup
 * @property {[number | null, number | null] | null} speedup_range
 * @property {string | null} basis
 * @property {string[]} evidence
 * @property {string} advice
 * @property {{ function: string, file: string | null, line: number | null, share: number }[]} places
 * @property {Option[]} steps
 * @property {Option[]} alternatives
 * @property {{ function?: string, file: string, line: number } | null} [fix_at]
 *
 * @typedef {object} AdviceMembers
 * @property {Finding[]} [findings]
 * @property {number | null} [speedup]  of all the fixes together
 * @property {boolean} [speedup_is_bound]
 * @typedef {Document & AdviceMembers} Advice
 */

/**
 * The causes whose evidence is in a view of its own.
 * @type {Record<string, string>}
 */
const EVIDENCE_VIEWS = {
  layout: "data",
  "false-sharing": "data",
  "true-sharing": "data",
  allocation: "data",
  lock: "timeline",
  imbalance: "timeline",
  serial: "timeline",
  "fork-join": "timeline",
  affinity: "timeline",
  spin: "timeline",
  "mpi-wait": "timeline",
  "io-wait": "timeline",
};

const MOST_PLACES = 8;

/**
 * A bound is a share of the run: as a factor, one near the whole run would read as a promise.
 * @param {{ speedup: number | null, basis: string | null }} fix
 */
function gainOf({ speedup, basis }) {
  return basis === "bound" && speedup
    ? { figure: `≤ ${format.percent(1 - 1 / speedup)}`, words: "of the run at stake" }
    : { figure: format.times(speedup), words: "faster" };
}

/**
 * The range of the gain, on a scale from no gain to the page's largest.
 * @param {Finding} finding
 * @param {number} largest
 */
function rangeBar({ speedup, speedup_range: range, basis }, largest) {
  if (basis === "bound" || speedup === null || range?.[0] == null || range[1] === null) return null;
  const at = (/** @type {number} */ gain) => Math.max(Math.log(gain) / Math.log(largest), 0);
  const span = `left: ${css(at(range[0]))}; right: ${css(1 - at(range[1]))}`;
  return [
    h(
      "span",
      "gain-range",
      h("span", { style: span }),
      h("i", { style: `left: ${css(at(speedup))}` }),
    ),
    h("span", "faint", `${format.times(range[0])} to ${format.times(range[1])}`),
  ];
}

/**
 * @param {Finding} finding
 * @param {number} largest
 */
function gainPanel(finding, largest) {
  const { figure, words } = gainOf(finding);
  const label = finding.basis ? [words, basis(finding.basis)] : "gain not known";
  return h(
    "div",
    finding.basis ? "gain" : "gain unknown",
    tile(figure, label),
    rangeBar(finding, largest),
    h("span", "cost", h("b", {}, format.percent(finding.share)), " of the time", basis("measured")),
  );
}

/**
 * @param {Finding} finding
 * @param {Loop[]} loops
 */
function evidenceLinks(finding, loops) {
  const loop = loopAt(loops, finding);
  const view = EVIDENCE_VIEWS[finding.cause];
  const fix = finding.fix_at;
  return h(
    "div",
    "toolbar",
    view && button(linkTo(view), format.title(view)),
    loop && button(loopLink(loop), "Loop"),
    functionButtons(inSource(finding)),
    fix?.function &&
      button(sourceLink(inSource(fix)), `Edit at ${format.place(fix.file, fix.line)}`),
    fix && !fix.function && h("span", "faint", `Edit at ${format.place(fix.file, fix.line)}`),
  );
}

/**
 * @param {string} title
 * @param {Option[]} options
 */
function optionList(title, options) {
  const items = options.map((option) => {
    const { figure, words } = gainOf(option);
    return h("li", {}, option.advice, " ", h("b", {}, `${figure} ${words}`), basis(option.basis));
  });
  return items.length > 0 && h("details", {}, h("summary", {}, title), h("ol", {}, items));
}

/** @param {Finding} finding */
function placeList({ places, module }) {
  const items = places.slice(0, MOST_PLACES).map((place) => {
    const link = functionLink(place.function, sourceLink(inSource({ ...place, module })));
    const where = place.file ? format.place(place.file, place.line) : "";
    return h("li", {}, `${format.percent(place.share)} in `, link, " ", h("span", "faint", where));
  });
  const title = h("summary", {}, `${places.length} places`);
  return items.length > 1 && h("details", {}, title, h("ul", {}, items));
}

/**
 * @param {Finding} finding
 * @param {number} rank
 * @param {number} largest
 * @param {Loop[]} loops
 */
function findingCard(finding, rank, largest, loops) {
  const { cause, file, line, source } = finding;
  const heading = h(
    "h2",
    {},
    h("span", "rank", rank),
    h("span", "cause", format.title(cause)),
    " in ",
    h("span", "code", functionLink(finding.function, sourceLink(inSource(finding)))),
    h("span", "faint", file ? format.place(file, line) : finding.module),
  );
  const body = h(
    "div",
    "finding-body",
    heading,
    source !== null && h("pre", "quote", h("span", "faint", line), source.trim()),
    h(
      "ul",
      "evidence",
      finding.evidence.map((sentence) => h("li", {}, sentence)),
    ),
    h("p", "advice", finding.advice),
    optionList("The gain after each step", finding.steps),
    placeList(finding),
    optionList("Other fixes", finding.alternatives),
    evidenceLinks(finding, loops),
  );
  return h("article", "card finding", body, gainPanel(finding, largest));
}

/**
 * A fix with no estimate is no part of the figure, and may gain more on top of it.
 * @param {Advice} advice
 */
function jointGain({ findings = [], speedup, speedup_is_bound: isBound }) {
  const count = findings.filter((finding) => finding.basis).length;
  if (count < 2 || !speedup) return null;
  const fixes = `${count === 2 ? "both" : `all ${count}`} fixes${count < findings.length ? " that have an estimate" : ""}`;
  const gain = gainOf({ speedup, basis: isBound ? "bound" : "modelled" });
  const figure = h("b", {}, `${gain.figure} ${gain.words}`);
  const sentence = h("p", {}, `With ${fixes}: `, figure, basis(isBound ? "bound" : "modelled"));
  return h("section", { id: "joint-gain", class: "card" }, sentence);
}

/**
 * @param {Table} report
 * @param {State} state
 */
function costliest(report, state) {
  const metric = Object.keys(report.totals ?? {}).find((name) => name !== "samples") ?? "";
  const rows = (report.rows ?? []).filter((row) => row[metric]);
  if (!rows.length) return null;
  const items = rows.map((row) => {
    const share = Number(row[metric]) / Number(report.totals[metric]);
    const link = functionLink(row.full_name ?? row.function, sourceLink(row));
    return h(
      "li",
      {},
      h("span", "code cut", link),
      h("span", {}, format.percent(share)),
      bar(share),
    );
  });
  const all = h("a", { href: linkTo("tables") }, "All functions");
  const heading = [
    `Self ${metric}${isHiding(state) ? ", after hiding" : ""}`,
    basis(report.basis[metric]),
  ];
  return card(heading, h("ol", "ranking", items), notes(report.remarks ?? []), all);
}

/**
 * @param {Document} advice
 * @param {Table} report
 */
function noFindings({ failure }, report) {
  const command = commandToMeasure();
  const reason = !report.totals?.samples
    ? "Advice needs samples of time, which this command takes:"
    : command
      ? "Nothing that is hot has a known fix; the notes say what limits it. To measure afresh:"
      : "Nothing that is hot has a known fix. Why and the flame graph show where its time goes.";
  return empty("No findings", failure ?? reason, command);
}

/** @param {State} state */
export async function findingsView(state) {
  /** @type {[Advice, Table, { loops: Loop[] }]} */
  const [advice, report, { loops }] = await Promise.all([
    loadDocument("advise"),
    loadDocument(shown("report", state)),
    loadLoops(),
  ]);
  const findings = advice.findings ?? [];
  const estimated = findings.filter((finding) => finding.basis !== "bound");
  const largest =
    1.1 * Math.max(2, ...estimated.map(({ speedup_range: range }) => range?.[1] ?? 0));
  const cards = findings.map((finding, i) => findingCard(finding, i + 1, largest, loops));
  const aside = [
    costliest(report, state),
    advice.notes.length > 0 && card("Notes", notes(advice.notes)),
  ];
  return [
    h(
      "div",
      "stack",
      triesCard(advice),
      jointGain(advice),
      cards.length ? cards : noFindings(advice, report),
    ),
    h("aside", "stack", aside),
  ];
}
