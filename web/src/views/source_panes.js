// The two panes of the source view: lines, and instructions with their loops and critical chain.

/** @import { Row } from "#model/documents.js" */
/** @import { Instruction, Listing } from "#model/listings.js" */
/** @import { Loop } from "#model/loops.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { Content } from "#ui/dom.js" */
import { css, h, rove } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { loopLink } from "#ui/links.js";
import { basis } from "#ui/widgets.js";
import { cyclesText, loopName } from "#views/loop_detail.js";

/** @typedef {{ pane: HTMLElement, elements: Map<Row, HTMLElement> }} Pane */

/** The browser lays out only the chunks that are in sight. */
const CHUNK_ROWS = 64;

/**
 * The titles of the cells that `costs` gives a row: its own share, and its share with callees
 * where any row's differs.
 * @param {Listing} listing
 * @param {Row[]} rows
 * @param {Metric} metric
 */
function heat({ totals }, rows, { name }) {
  const inclusive = `total_${name}`;
  const hasTotal = rows.some((row) => Number(row[inclusive] ?? 0) > Number(row[name]));
  const names = hasTotal ? [name, inclusive] : [name];
  const most = Object.fromEntries(
    names.map((column) => [
      column,
      rows.reduce((best, row) => Math.max(best, Number(row[column])), 0),
    ]),
  );
  /** @type {(row: Row, column: string) => HTMLElement} */
  function cell(row, column) {
    const share = Number(row[column]) / Number(totals[inclusive] ?? totals[name]);
    if (!share) return h("span", "heat");
    const attributes = {
      class: column === name ? "heat" : "heat quiet",
      style: `--share: ${css(Number(row[column]) / most[column])}`,
    };
    return h("span", { ...attributes, title: `${column}: ${row[column]}` }, format.percent(share));
  }
  return {
    titles: names.map((column) => h("span", "heat", column === name ? "Self" : "Total")),
    costs: (/** @type {Row} */ row) => names.map((column) => cell(row, column)),
  };
}

/**
 * @param {string} id
 * @param {Content} heading
 * @param {HTMLElement[]} content  the rows, and what stands between them
 * @param {Map<Row, HTMLElement>} elements
 * @param {(row: Row) => void} choose
 * @returns {Pane}
 */
function assemble(id, heading, content, elements, choose) {
  const chunks = [];
  for (let first = 0; first < content.length; first += CHUNK_ROWS) {
    const part = content.slice(first, first + CHUNK_ROWS);
    chunks.push(h("div", { class: "chunk", style: `--rows: ${part.length}` }, part));
  }
  const body = h("div", { id, class: "scrolls" }, chunks);
  const order = [...elements.values()];
  rove(body, order[0], (element, key) => {
    const step = Number(key === "ArrowDown") - Number(key === "ArrowUp");
    return step ? order[order.indexOf(element) + step] : undefined;
  });
  body.addEventListener("focusin", ({ target }) => {
    for (const [row, element] of elements) if (element === target) choose(row);
  });
  return { pane: h("div", "pane", h("div", "row pane-head", heading), body), elements };
}

/** @param {Content[]} cells */
function rowOf(...cells) {
  return h("div", { class: "row", tabindex: -1 }, ...cells);
}

/**
 * A line with neither text nor cost says nothing, as most of a library's do.
 * @param {Listing} listing
 * @param {Metric} metric
 */
function linesWorthShowing({ lines }, { name }) {
  return lines.filter((row) => row.source !== null || row[name] || row[`total_${name}`]);
}

/**
 * Enough to tell one mod.rs from another.
 * @param {unknown} path
 */
function pathEnd(path) {
  return String(path).split("/").slice(-3).join("/");
}

/**
 * @param {Listing} listing
 * @param {Metric} metric
 * @param {(row: Row) => void} choose
 */
export function sourcePane(listing, metric, choose) {
  const lines = linesWorthShowing(listing, metric);
  const { titles, costs } = heat(listing, lines, metric);
  const elements = new Map();
  const content = [];
  for (const [i, row] of lines.entries()) {
    const last = lines[i - 1];
    if (last && last.file !== row.file) {
      content.push(h("div", { class: "row divider", title: row.file }, pathEnd(row.file)));
    } else if (last && Number(last.line) + 1 !== row.line) {
      content.push(h("div", "row gap", "⋯"));
    }
    const remark = row.remarks && h("span", { class: "tag", title: row.remarks }, "remark");
    elements.set(
      row,
      rowOf(costs(row), h("span", "number", row.line), h("span", "text", row.source), remark),
    );
    content.push(elements.get(row));
  }
  const heading = [
    titles,
    h(
      "span",
      { class: "text", title: lines[0]?.file },
      lines[0] ? format.place(lines[0].file) : "Source",
    ),
  ];
  return assemble("lines", heading, content, elements, choose);
}

/**
 * A bracket for each loop around an instruction, with a corner where it opens or closes.
 * @param {Row[]} rows
 * @param {number} position
 */
function brackets(rows, position) {
  const [before, depth, after] = [-1, 0, 1].map((step) =>
    Number(rows[position + step]?.loop_depth ?? 0),
  );
  const marks = Array.from({ length: depth }, (_, level) =>
    h("i", `${level >= before ? "opens" : ""} ${level >= after ? "closes" : ""}`),
  );
  return h("span", "brackets", marks);
}

/** @param {Loop} loop */
function loopBanner(loop) {
  const link = h("a", { href: loopLink(loop) }, `Loop ${loopName(loop)}`);
  const model = `${cyclesText(loop)} cycles an iteration, bound by ${loop.bound}`;
  return h(
    "div",
    "row divider",
    link,
    loop.cycles !== null && h("span", {}, model, basis("modelled")),
  );
}

/** @param {{ latency: number | null }} link */
function chainTag({ latency }) {
  const title = "On the critical chain; its latency in cycles (modelled)";
  return h("span", { class: "tag chain", title }, `◆ chain ${latency ?? format.UNKNOWN}`);
}

/**
 * An instruction's line, with its file if that is not the function's.
 * @param {Instruction} row
 * @param {Listing} listing
 */
function origin(row, { file }) {
  const places = [row, ...(row.inlined_at ?? [])].map((at) => format.place(at.file, at.line));
  const title = row.file && `${row.inline}, ${places.join(", inlined at ")}`;
  const isForeign = row.file !== null && row.file !== file;
  const name = isForeign && h("span", "cut", format.place(row.file));
  return h(
    "span",
    { class: "origin", title },
    name,
    isForeign && row.line !== null && ":",
    row.line,
  );
}

/**
 * @param {Listing} listing
 * @param {Metric} metric
 * @param {Loop[]} loops  the function's
 * @param {(row: Row) => void} choose
 */
export function instructionPane(listing, metric, loops, choose) {
  const rows = listing.instructions;
  const { titles, costs } = heat(listing, rows, metric);
  const headers = new Map(
    loops.filter((loop) => loop.innermost).map((loop) => [loop.address, loop]),
  );
  const chain = new Map(
    loops.flatMap((loop) => loop.chain ?? []).map((link) => [link.address, link]),
  );
  const elements = new Map();
  const content = [];
  for (const [i, row] of rows.entries()) {
    const [loop, link] = [headers.get(String(row.address)), chain.get(String(row.address))];
    if (loop) content.push(loopBanner(loop));
    const text = h(
      "span",
      { class: "text", title: row.instruction },
      row.instruction ?? "(code not stored)",
    );
    const cells = [
      h("span", "address", row.address),
      brackets(rows, i),
      text,
      link && chainTag(link),
    ];
    elements.set(row, rowOf(costs(row), cells, origin(row, listing)));
    content.push(elements.get(row));
  }
  const heading = [titles, h("span", "text", "Instructions"), h("span", "origin", "Line")];
  const result = assemble("instructions", heading, content, elements, choose);
  const deepest = rows.reduce((most, row) => Math.max(most, Number(row.loop_depth)), 0);
  result.pane.style.setProperty("--loops", String(deepest));
  return result;
}
