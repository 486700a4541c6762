// What to change, as `payoff advise` ranks it. Each finding links to its evidence.

/** @import { Document, Table } from "#model/documents.js" */
/** @import { Loop } from "#model/loops.js" */
import { loadDocument } from "#model/documents.js";
import { loadLoops, loopAt } from "#model/loops.js";
import { css, h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { functionButtons, functionLink, loopLink, sourceLink } from "#ui/links.js";
import { linkTo } from "#ui/state.js";
import { bar, basis, button, card, empty, notes, tile } from "#ui/widgets.js";
import { triesCard } from "#views/tries.js";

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
 * @property {{ function?: string, file: string, line: number } | null} [fix_at]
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
  "mpi-wait": "timeline",
  "io-wait": "timeline",
};

/**
 * The range of the gain, on a scale from no gain to the page's largest.
 * @param {Finding} finding
 * @param {number} largest
 */
function rangeBar({ speedup, speedup_range: range }, largest) {
  if (speedup === null || range?.[0] == null || range[1] === null) return null;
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
  const figure = `${finding.basis === "bound" ? "≤ " : ""}${format.times(finding.speedup)}`;
  const label = finding.basis ? ["faster", basis(finding.basis)] : "gain not estimated";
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
    functionButtons(finding),
    fix?.function && button(sourceLink(fix), `Edit at ${format.place(fix.file, fix.line)}`),
    fix && !fix.function && h("span", "faint", `Edit at ${format.place(fix.file, fix.line)}`),
  );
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
    h("span", "code", functionLink(finding.function, sourceLink(finding))),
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
    evidenceLinks(finding, loops),
  );
  return h("article", "card finding", body, gainPanel(finding, largest));
}

/** @param {Table} report */
function costliest(report) {
  const metric = Object.keys(report.totals ?? {}).find((name) => name !== "samples") ?? "";
  const rows = (report.rows ?? []).filter((row) => row[metric]);
  if (!rows.length) return null;
  const items = rows.map((row) => {
    const share = Number(row[metric]) / Number(report.totals[metric]);
    const link = functionLink(row.function, sourceLink(row));
    return h(
      "li",
      {},
      h("span", "code cut", link),
      h("span", {}, format.percent(share)),
      bar(share),
    );
  });
  const all = h("a", { href: linkTo("tables") }, "All functions");
  return card([`Self ${metric}`, basis(report.basis[metric])], h("ol", "ranking", items), all);
}

/**
 * @param {Document} advice
 * @param {Table} report
 */
function noFindings({ failure }, report) {
  const reason = report.totals?.samples
    ? "No rule matched the hot code. Most rules rest on experiments, which this command makes:"
    : "Advice needs samples of time, which this command takes:";
  return empty("No findings", failure ?? reason, "payoff ./program");
}

export async function findingsView() {
  /** @type {[Document & { findings?: Finding[] }, Table, { loops: Loop[] }]} */
  const [advice, report, { loops }] = await Promise.all([
    loadDocument("advise"),
    loadDocument("report"),
    loadLoops(),
  ]);
  const findings = advice.findings ?? [];
  const largest = 1.1 * Math.max(2, ...findings.map(({ speedup_range: range }) => range?.[1] ?? 0));
  const cards = findings.map((finding, i) => findingCard(finding, i + 1, largest, loops));
  const aside = [costliest(report), advice.notes.length > 0 && card("Notes", notes(advice.notes))];
  return [
    h("div", "stack", triesCard(advice), cards.length ? cards : noFindings(advice, report)),
    h("aside", "stack", aside),
  ];
}
