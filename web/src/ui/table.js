// Tables that sort by any column, and show more rows on request. Both choices are in the URL.

/** @import { Content } from "#ui/dom.js" */
/** @import { Value } from "#model/documents.js" */
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { linkWith, readState } from "#ui/state.js";
import { bar, basis } from "#ui/widgets.js";

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: R) => Value | undefined} value  what it sorts by
 * @property {(row: R) => Content} [cell]  the value, if there is none
 * @property {"figure" | "name" | "code" | "wraps" | "plain"} [kind]  figures sort largest first
 * @property {string | null} [basis]
 */

const ROWS_AT_FIRST = 40;
const ROWS_MORE = 500;

/**
 * A figure, its share of a whole, and a bar.
 * @param {string} text
 * @param {number} share
 */
export function shareCell(text, share, classes = "") {
  if (!share) return h("span", "share faint", h("span", {}, text));
  const parts = [h("span", {}, text), h("span", "faint", format.percent(share))];
  return h("span", "share", parts, bar(share, classes));
}

/**
 * What is unknown goes last either way.
 * @template R
 * @param {R[]} rows
 * @param {Column<R>} column
 * @param {number} sign  1 to rise
 */
function sorted(rows, column, sign) {
  const keyed = rows.map((row) => ({ row, key: column.value(row) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return sign * (Number(a > b) - Number(a < b));
  });
  return keyed.map(({ row }) => row);
}

/**
 * @template R
 * @param {Column<R>} column
 * @param {string} parameter  of the state
 * @param {string} order
 */
function heading(column, parameter, order) {
  const [rising, falling] = [column.title, `-${column.title}`];
  const first = column.kind === "figure" ? falling : rising;
  const second = first === rising ? falling : rising;
  const href = linkWith({ [parameter]: order === first ? second : first });
  const direction = { [rising]: "ascending", [falling]: "descending" }[order];
  const link = h("a", { href, "data-focus": `${parameter} ${column.title}` }, column.title);
  const attributes = { scope: "col", class: column.kind, "aria-sort": direction };
  return h("th", attributes, link, basis(column.basis));
}

/**
 * @template R
 * @param {Column<R>} column
 * @param {R} row
 */
function cell(column, row) {
  const content = column.cell ? column.cell(row) : (column.value(row) ?? format.UNKNOWN);
  const exact = column.kind === "figure" ? column.value(row) : null;
  return h("td", { class: column.kind, "data-value": exact }, content);
}

/**
 * @template R
 * @param {string} name  tells it from the view's other tables
 * @param {(Column<R> | false)[]} wanted  false leaves a column out
 * @param {R[]} rows
 * @param {string} usualOrder  a title, after "-" to fall; with none, rows stay as given
 */
export function table(name, wanted, rows, usualOrder = "") {
  const state = readState();
  const columns = wanted.filter((column) => column !== false);
  const columnOf = (/** @type {string} */ order) =>
    columns.find(({ title }) => order === title || order === `-${title}`);
  const asked = state[`sort-${name}`] ?? "";
  const order = columnOf(asked) ? asked : usualOrder;
  const sortColumn = columnOf(order);
  const ordered = sortColumn ? sorted(rows, sortColumn, order.startsWith("-") ? -1 : 1) : rows;
  const limit = Number(state[`rows-${name}`]) || ROWS_AT_FIRST;

  const head = h(
    "tr",
    {},
    columns.map((column) => heading(column, `sort-${name}`, order)),
  );
  const body = ordered.slice(0, limit).map((row) =>
    h(
      "tr",
      {},
      columns.map((column) => cell(column, row)),
    ),
  );
  const grid = h("table", { id: name }, h("thead", {}, head), h("tbody", {}, body));
  const more = { href: linkWith({ [`rows-${name}`]: limit + ROWS_MORE }), "data-focus": "more" };
  const rest = rows.length - limit;
  const footer = rest > 0 && h("p", "more", h("a", more, `${format.plural(rest, "more row")}`));
  return h("div", "sheet", grid, footer);
}
