// Costs grouped by one key. A click on a row filters by it, and goes one level down.

/** @import { Value } from "#model/documents.js" */
/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
import { textOf } from "#model/grouping.js";
import { loadProfile } from "#model/profile.js";
import { h } from "#ui/dom.js";
import { chip, filterPanel, nothingSelected, selectionOf, splitChoice } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { functionLink, sourceLink } from "#ui/links.js";
import { linkTo, linkWith } from "#ui/state.js";
import { shareCell, table } from "#ui/table.js";
import { segments } from "#ui/widgets.js";

/**
 * @typedef {object} Level
 * @property {string} name  also its first key
 * @property {string[]} others  the keys that tell its rows apart besides
 * @property {string} [next]  the level that a row leads to; the source, if there is none
 * @property {string} [text]  the key that has its source text
 *
 * @typedef {{ get: (key: string) => Value, self: number, total: number }} Entry
 */

/** @type {Level[]} */
const SLICE_LEVELS = [
  { name: "rank", others: [], next: "module" },
  { name: "process", others: ["pid"], next: "module" },
  { name: "thread", others: [], next: "function" },
  { name: "cpu", others: [], next: "function" },
  { name: "state", others: [], next: "function" },
  { name: "region", others: [], next: "function" },
];

/** @type {Level[]} */
const CODE_LEVELS = [
  { name: "module", others: [], next: "function" },
  { name: "function", others: ["module"], next: "loop" },
  { name: "loop", others: ["function", "module"], next: "line", text: "loop_source" },
  { name: "line", others: ["file", "function", "module"], next: "instruction", text: "source" },
  { name: "instruction", others: ["function", "module"] },
];

/** Filters on code, each with the first level that it applies to. */
const CODE_FILTERS = { module: 1, function: 2, loop: 3, file: 4, line: 4 };

/**
 * The filters on code that lead to a level.
 * @param {Level} level
 */
function filterKeysFor(level) {
  const depth = CODE_LEVELS.indexOf(level);
  return Object.entries(CODE_FILTERS).flatMap(([key, first]) => (first <= depth ? [key] : []));
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Level} level
 * @returns {Entry[]}
 */
function sliceEntries(profile, selection, level) {
  return profile
    .divide(selection, [level.name, ...level.others])
    .map(({ row, amount }) => ({ get: (key) => row[key], self: amount, total: amount }));
}

/**
 * As in `report --where`, a filter on code chooses rows, and a total keeps all that they call.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Level} level
 * @param {State} state
 * @param {string | undefined} split
 */
function codeEntries(profile, selection, level, state, split) {
  const { metric } = selection;
  const filters = filterKeysFor(level).filter((key) => state[key] !== undefined);
  const keys = [...new Set([level.name, ...level.others, ...filters])];
  const parts = split ? profile.divide(selection, [split]) : null;

  /** @type {Entry[]} */
  const entries = [];
  for (const { row, slices } of parts ?? [{ row: null, slices: profile.select(selection) }]) {
    const { self, total, grouping } = profile.flatten(keys, slices, metric);
    const passes = (/** @type {number} */ group) =>
      filters.every((key) => textOf(grouping.value(group, key)) === state[key]);
    for (let group = 0; group < grouping.count; group++) {
      if (!(metric.has_callers ? total : self)[group] || !passes(group)) continue;
      const get = (/** @type {string} */ key) =>
        row && key === split ? row[key] : grouping.value(group, key);
      entries.push({ get, self: self[group], total: total[group] });
    }
  }
  return entries;
}

/**
 * @param {Entry} entry
 * @param {string} key
 */
function label({ get }, key) {
  if (key === "line") return get("line") === null ? "no line" : format.place(get("file"), get(key));
  return textOf(get(key)) || (key === "loop" ? "outside loops" : "unknown");
}

/**
 * @param {Entry} entry
 * @param {Level} level
 */
function linkDown({ get }, level) {
  if (!level.next) {
    const address = get("instruction");
    return sourceLink({ function: get("function"), module: get("module"), address });
  }
  const chosen = [level.name, ...level.others].map((key) => [key, textOf(get(key))]);
  return linkWith({ ...Object.fromEntries(chosen), by: level.next, "rows-costs": null });
}

/** @param {string} key */
function isFunction(key) {
  return key === "function" || key === "inline";
}

/**
 * @param {string} key
 * @returns {Column<Entry>}
 */
function keyColumn(key) {
  return {
    title: key === "cpu" ? "CPU" : format.title(key),
    kind: key === "function" ? "name" : "plain",
    value: ({ get }) => get(key),
    cell: (entry) => (isFunction(key) ? format.shortName(label(entry, key)) : label(entry, key)),
  };
}

/**
 * @param {Level} level
 * @returns {Column<Entry>}
 */
function leadingColumn(level) {
  const isAddress = level.name === "instruction";
  return {
    ...keyColumn(level.name),
    value: ({ get }) => (isAddress ? Number(get(level.name)) : get(level.name)),
    cell: (entry) => functionLink(label(entry, level.name), linkDown(entry, level)),
  };
}

/**
 * @param {Level} level
 * @returns {Column<Entry>}
 */
function linksColumn(level) {
  /** @param {Entry} entry */
  function cell(entry) {
    const { get } = entry;
    const subject = { function: get("function"), module: get("module") };
    const line = level.text ? { file: get("file"), line: get("line") } : {};
    const source = level.next ? sourceLink({ ...subject, ...line }) : linkDown(entry, level);
    const callers = h("a", { href: linkTo("callers", subject) }, "callers");
    return h("span", "links", h("a", { href: source }, "source"), callers);
  }
  return { title: "See", kind: "plain", value: () => null, cell };
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Level} level
 * @param {State} state
 * @param {string | undefined} split
 */
function columnsOf(profile, { metric }, level, state, split) {
  const whole = profile.whole(metric);
  const isCode = CODE_LEVELS.includes(level);
  /** @type {(title: string, part: "self" | "total") => Column<Entry>} */
  const costColumn = (title, part) => ({
    title,
    kind: "figure",
    basis: metric.basis,
    value: (entry) => entry[part],
    cell: (entry) =>
      shareCell(
        format.amount(entry[part], metric),
        entry[part] / whole,
        part === "self" ? "" : "quiet",
      ),
  });
  const text = level.text ?? "";
  /** @type {Column<Entry>} */
  const source = { title: "Source", kind: "code", value: ({ get }) => get(text) ?? "" };
  const implied = text ? ["file", "module"] : []; // the source text needs their room
  const others = level.others.filter((key) => !implied.includes(key) && state[key] === undefined);
  return [
    costColumn("Self", "self"),
    isCode && metric.has_callers && costColumn("Total", "total"),
    leadingColumn(level),
    Boolean(text) && source,
    ...[...others, ...(isCode && split ? [split] : [])].map(keyColumn),
    isCode && level.name !== "module" && linksColumn(level),
  ];
}

/**
 * Going up a level drops the filters that led down from it.
 * @param {Level[]} levels
 * @param {Level} current
 */
function levelChoice(levels, current) {
  const links = levels.map((level) => {
    const kept = filterKeysFor(level);
    const dropped = Object.keys(CODE_FILTERS).filter((key) => !kept.includes(key));
    const changes = Object.fromEntries([...dropped, "rows-costs"].map((key) => [key, null]));
    const href = linkWith({ ...changes, by: level.name });
    return { text: keyColumn(level.name).title, href, isCurrent: level === current };
  });
  return segments("Group by", links);
}

/**
 * @param {Level} level
 * @param {State} state
 */
function codeChips(level, state) {
  return filterKeysFor(level).flatMap((key) => {
    const text = state[key];
    if (text === undefined) return [];
    return [chip(key, key === "file" ? format.place(text) : format.shortName(text))];
  });
}

/** @param {State} state */
export async function tablesView(state) {
  const profile = await loadProfile();
  const selection = selectionOf(profile, state);
  const offered = SLICE_LEVELS.filter(({ name }) => name === "process" || profile.varies(name));
  const levels = [...offered, ...CODE_LEVELS];
  const level = levels.find(({ name }) => name === state.by) ?? CODE_LEVELS[1];
  const isCode = CODE_LEVELS.includes(level);
  const { split, control } = splitChoice(profile, state);
  const entries = isCode
    ? codeEntries(profile, selection, level, state, split)
    : sliceEntries(profile, selection, level);

  const controls = [levelChoice(levels, level), isCode && control, codeChips(level, state)];
  entries.sort((a, b) => b.total - a.total);
  const body = profile.select(selection).length
    ? table("costs", columnsOf(profile, selection, level, state, split), entries, "-Self")
    : nothingSelected(profile, selection);
  return [
    filterPanel(profile, selection),
    h("section", "card", h("div", "toolbar", controls), body),
  ];
}
