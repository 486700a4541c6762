// What `payoff data` says: shared cache lines, structures, objects and the heap.

/** @import { Document, Row, Value } from "#model/documents.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { Structure } from "#views/cache_lines.js" */
import { loadDocument } from "#model/documents.js";
import { commandToSample } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { inSource, sourceLink } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { shareCell, table } from "#ui/table.js";
import { basis, card, empty, legend, notes, tile } from "#ui/widgets.js";
import { sharedLine, structureLines } from "#views/cache_lines.js";

/**
 * @typedef {object} Sharing
 * @property {"true" | "false"} kind
 * @property {string | null} object
 * @property {string} cacheline
 * @property {number} lines
 * @property {number | null} share
 * @property {Row[]} sides
 * @property {string} advice
 *
 * @typedef {object} DataMembers
 * @property {string} metric
 * @property {string} basis
 * @property {Row} memory
 * @property {Row} unattributed
 * @property {Row[]} objects
 * @property {Structure[]} structures
 * @property {Row[]} heap
 * @property {Sharing[]} sharing
 * @typedef {Document & DataMembers} Data
 */

const MOST_DRAWINGS = 6;

/**
 * @param {string} key
 * @param {Column<Row>["kind"]} kind
 * @returns {Column<Row>}
 */
function textColumn(key, kind = "plain") {
  return {
    title: format.title(key),
    kind,
    value: (row) => row[key],
    cell: (row) => h("span", { title: row[key] }, row[key] ?? format.UNKNOWN),
  };
}

/**
 * @param {string} key
 * @param {(value: number | null) => string} write
 * @param {string} [restsOn]
 * @returns {Column<Row>}
 */
function figureColumn(key, write, restsOn) {
  const cell = (/** @type {Row} */ row) => write(row[key] === null ? null : Number(row[key]));
  return {
    title: format.title(key),
    kind: "figure",
    basis: restsOn,
    value: (row) => row[key],
    cell,
  };
}

/** @type {Column<Row>} */
const PLACE_COLUMN = {
  title: "Place",
  kind: "plain",
  value: (row) => row.file,
  cell(row) {
    if (!row.file && !row.function) return format.UNKNOWN;
    const text = row.file ? format.place(row.file, row.line) : shortName(row.function);
    return row.function ? h("a", { href: sourceLink(inSource(row)) }, text) : text;
  },
};

/** @param {Data} data */
function costWriter({ metric }) {
  return (/** @type {Value} */ cost) =>
    (metric === "time" ? format.seconds : format.count)(Number(cost));
}

/**
 * @param {Sharing} sharing
 * @param {number} position
 * @param {Data} data
 */
function sharingCard({ kind, object, cacheline, lines, share, sides, advice }, position, data) {
  const heading = [
    `${format.title(kind)} sharing of`,
    h("span", "code", object ?? "an unknown object"),
    h("span", "faint push", `${format.percent(share)} of the ${data.metric}`),
    basis(data.basis),
  ];
  const where = `Where each thread touches ${lines > 1 ? `its ${lines} shared lines` : `the line at ${cacheline}`}:`;
  const columns = [
    figureColumn("time", format.seconds),
    textColumn("thread"),
    textColumn("access"),
    figureColumn("offset", format.count),
    textColumn("field", "wraps"),
    PLACE_COLUMN,
  ];
  const key = legend([
    ["writes", "writes"],
    ["reads", "no write was seen"],
  ]);
  const caption = h("div", "toolbar", h("span", "faint", where), h("span", "push"), key);
  return card(
    heading,
    caption,
    sharedLine(sides),
    table(`sides-${position}`, columns, sides),
    h("p", "advice", advice),
  );
}

/**
 * @param {Structure} structure
 * @param {Data} data
 */
function structureCard(structure, data) {
  const { type, size, hot_bytes: hot, hot_lines: lines, hole_bytes: holes, share } = structure;
  const heading = [
    h("span", "code", shortName(type)),
    h(
      "span",
      "faint",
      `${format.plural(size, "byte")}: ${hot} hot, in ${format.plural(lines, "cache line")}, and ${holes} in holes`,
    ),
    h("span", "faint push", `${format.percent(share)} of the ${data.metric}`),
    basis(data.basis),
  ];
  const key = legend([
    ["field-hot", "hot field"],
    ["field-cold", "cold field"],
    ["hole", "hole"],
  ]);
  const advice = structure.advice && h("p", "advice", structure.advice);
  return card(heading, structureLines(structure, data.metric, costWriter(data)), key, advice);
}

/** @param {Data} data */
function objectsCard(data) {
  const { metric, memory, unattributed } = data;
  const whole = Number(memory[metric]) / Number(memory.share);
  /** @type {Column<Row>} */
  const cost = {
    title: format.title(metric),
    kind: "figure",
    basis: data.basis,
    value: (row) => row[metric],
    cell: (row) => shareCell(costWriter(data)(row[metric]), Number(row[metric]) / whole),
  };
  const columns = [
    cost,
    textColumn("object", "wraps"),
    textColumn("kind"),
    {
      ...textColumn("type", "wraps"),
      cell: (/** @type {Row} */ row) => (row.type ? shortName(row.type) : format.UNKNOWN),
    },
    data.objects.some((row) => row.variable) && textColumn("variable", "wraps"),
    figureColumn("size", format.bytes),
    PLACE_COLUMN,
  ];
  const tiles = [
    tile(
      format.percent(Number(memory.share)),
      `of the ${metric} is at instructions that touch memory`,
    ),
    tile(format.percent(Number(unattributed.share)), "has no known object"),
  ];
  return card("Objects", h("div", "tiles", tiles), table("objects", columns, data.objects));
}

/** @param {Data} data */
function heapCard({ heap }) {
  const columns = [
    figureColumn("peak", format.bytes, "measured"),
    figureColumn("bytes", format.bytes),
    figureColumn("blocks", format.count),
    textColumn("tracking"),
    textColumn("site", "wraps"),
  ];
  return (
    heap.length > 0 && card("The heap, by where it was allocated", table("heap", columns, heap))
  );
}

export async function dataView() {
  /** @type {Data} */
  const data = await loadDocument("data");
  if (data.failure || !(data.objects.length || data.heap.length)) {
    const reason =
      "No cost in this run is tied to a data object. For names and types, build with -g.";
    return empty("No data objects", data.failure ?? reason, commandToSample());
  }
  const hidden = Math.max(data.sharing.length, data.structures.length) > MOST_DRAWINGS;
  const rest = hidden
    ? ["Only the costliest lines and structures are drawn; payoff data has all."]
    : [];
  return [
    data.sharing.slice(0, MOST_DRAWINGS).map((sharing, i) => sharingCard(sharing, i, data)),
    data.objects.length > 0 && objectsCard(data),
    data.structures.slice(0, MOST_DRAWINGS).map((structure) => structureCard(structure, data)),
    heapCard(data),
    notes([...rest, ...data.notes]),
  ];
}
