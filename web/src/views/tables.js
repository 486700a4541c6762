// Costs grouped by one key. A click on a row filters by it, and goes one level down.

/** @import { Value } from "#model/documents.js" */
/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
import { textOf } from "#model/grouping.js";
import { loadProfile } from "#model/profile.js";
import { shown } from "#model/summary.js";
import { h } from "#ui/dom.js";
import {
  chip,
  filterPanel,
  inlinedParts,
  nothingSelected,
  selectionOf,
  splitChoice,
} from "#ui/filters.js";
import * as format from "#ui/format.js";
import { callersLink, functionLink, sourceLink } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { linkWith, readState } from "#ui/state.js";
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
  { name: "inline", others: ["function", "module"], next: "line" },
  { name: "loop", others: ["function", "module"], next: "line", text: "loop_source" },
  { name: "line", others: ["file", "function", "module"], next: "instruction", text: "source" },
  { name: "instruction", others: ["function", "module"] },
];

/** Filters on code, each with the first level that it applies to. */
const CODE_FILTERS = { module: 1, function: 2, inline: 4, loop: 4, file: 5, line: 5 };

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
  const filters = filterKeysFor(level).flatMap((key) => {
    const text = state[key];
    if (text === undefined) return [];
    return [key === "loop" ? [profile.keyWithin(text), "1"] : [key, text]];
  });
  const keys = [...new Set([level.name, ...level.others, ...filters.map(([key]) => key)])];
  const parts = split ? profile.divide(selection, [split]) : null;

  /** @type {Entry[]} */
  const entries = [];
  for (const { row, slices } of parts ?? [{ row: null, slices: profile.select(selection) }]) {
    const { self, total, grouping } = profile.flatten(keys, slices, metric);
    const passes = (/** @type {number} */ group) =>
      filters.every(([key, text]) => textOf(grouping.value(group, key)) === text);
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

/** The levels at which a row was chosen, on the way here. */
function trail() {
  return readState().via?.split(" ") ?? [];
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
  const via = [...trail(), level.name].join(" ");
  return linkWith({ ...Object.fromEntries(chosen), by: level.next, via, "rows-costs": null });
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
    title: { cpu: "CPU", inline: "Inlined" }[key] ?? format.title(key),
    kind: isFunction(key) ? "name" : "plain",
    value: ({ get }) => get(key),
    cell: (entry) => (isFunction(key) ? shortName(label(entry, key)) : label(entry, key)),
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
    cell(entry) {
      const [text, href] = [label(entry, level.name), linkDown(entry, level)];
      return isFunction(level.name)
        ? functionLink(text, href)
        : h("a", { href, title: text }, text);
    },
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
    const line = level.name === "line" ? { file: get("file"), line: get("line") } : {};
    const loop = level.name === "loop" ? { file: get("loop_file"), line: get("loop_line") } : {};
    const name = level.name === "inline" ? get("inline") : null;
    const source = level.next
      ? sourceLink({ ...subject, name, ...line, ...loop })
      : linkDown(entry, level);
    const callers = h("a", { href: callersLink({ ...subject, name }) }, "callers");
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
 * Going up to a level undoes the choices of rows from there down, with all that they filtered on.
 * Going down keeps every filter.
 * @param {Level[]} levels
 * @param {Level} level
 * @param {State} state
 */
function linkToLevel(levels, level, state) {
  const keysOf = (/** @type {Level[]} */ some) =>
    some.flatMap(({ name, others }) => [name, ...others]);
  const chosen = levels.filter(({ name }) => trail().includes(name));
  const kept = chosen.filter((other) => levels.indexOf(other) < levels.indexOf(level));
  const undone = keysOf(chosen).filter((key) => !keysOf(kept).includes(key));
  const moot = Object.keys(CODE_FILTERS).filter((key) => !filterKeysFor(level).includes(key));
  const own = SLICE_LEVELS.includes(level) && state.by !== level.name ? keysOf([level]) : [];
  const changes = [...undone, ...moot, ...own, "rows-costs"].map((key) => [key, null]);
  const via = kept.map(({ name }) => name).join(" ") || null;
  return linkWith({ ...Object.fromEntries(changes), by: level.name, via });
}

/**
 * @param {Level[]} levels
 * @param {Level} current
 * @param {State} state
 */
function levelChoice(levels, current, state) {
  const links = levels.map((level) => ({
    text: keyColumn(level.name).title,
    href: linkToLevel(levels, level, state),
    isCurrent: level === current,
  }));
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
    return [chip(key, key === "file" ? format.place(text) : text && shortName(text))];
  });
}

/** @param {State} state */
export async function tablesView(state) {
  const profile = await loadProfile(shown("profile", state));
  const selection = selectionOf(profile, state);
  const offered = SLICE_LEVELS.filter(({ name }) => name === "process" || profile.varies(name));
  const levels = [...offered, ...CODE_LEVELS];
  const level = levels.find(({ name }) => name === state.by) ?? CODE_LEVELS[1];
  const isCode = CODE_LEVELS.includes(level);
  const { split, control } = splitChoice(profile, state);
  const entries = isCode
    ? codeEntries(profile, selection, level, state, split)
    : sliceEntries(profile, selection, level);

  const controls = [levelChoice(levels, level, state), isCode && control, codeChips(level, state)];
  entries.sort((a, b) => b.total - a.total);
  const body = profile.select(selection).length
    ? table("costs", columnsOf(profile, selection, level, state, split), entries, "-Self")
    : nothingSelected(profile, selection);
  const parts = level.name === "function" && (await inlinedParts(profile, selection, state));
  return [
    filterPanel(profile, selection),
    h("section", "card", h("div", "toolbar", controls), parts, body),
  ];
}
