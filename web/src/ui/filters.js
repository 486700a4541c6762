// Which costs count: the metric, a range of time, a thread. The views that sum costs share these.

/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { State } from "#ui/state.js" */
/** @import { Content } from "#ui/dom.js" */
import { loadDocument } from "#model/documents.js";
import { isHiding, shown, summary } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { FILTER_KEYS, change, linkWith, readState } from "#ui/state.js";
import { area, bucketStart, timeAxis, timeChart } from "#ui/time_chart.js";
import { basis, choice, empty, menu, notes } from "#ui/widgets.js";

/**
 * A range grows to whole buckets.
 * @param {Profile} profile
 * @param {State} state
 * @returns {[number, number] | null}
 */
function bucketsOf({ data }, { from, to }) {
  if (!data.bucket_count || (!from && !to)) return null;
  const inBuckets = (/** @type {string | undefined} */ text) =>
    Math.round(Number(text) * 1e6) / data.bucket_microseconds;
  const first = Math.min(Math.max(Math.floor(inBuckets(from)) || 0, 0), data.bucket_count);
  const end = Math.min(Math.ceil(inBuckets(to)) || Infinity, data.bucket_count);
  return [first, Math.max(first, end)];
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {Selection}
 */
export function selectionOf(profile, state) {
  const keys = FILTER_KEYS.filter((key) => state[key] !== undefined && key in profile.data.slices);
  const where = Object.fromEntries(keys.map((key) => [key, String(state[key])]));
  return { metric: profile.metric(state.metric), where, buckets: bucketsOf(profile, state) };
}

/**
 * A filter in force, which a click removes.
 * @param {string} key
 * @param {Content} text
 */
export function chip(key, text, href = linkWith({ [key]: null })) {
  const attributes = { class: "chip", href, title: "Remove this filter" };
  return h("a", attributes, h("span", "faint", key), h("b", {}, text || "none"), "×");
}

/**
 * A time takes effect on Enter, or as its field is left.
 * @param {string} name
 * @param {number | null} seconds
 * @param {number} limit  what it is if it is empty
 */
function timeField(name, seconds, limit) {
  const attributes = { name, class: "time", inputmode: "decimal", value: seconds };
  const labels = { placeholder: limit, "aria-label": `${name}, in seconds`, "data-focus": name };
  const input = h("input", { ...attributes, ...labels });
  function commit() {
    if (!input.isConnected || input.value === input.defaultValue) return;
    const text = input.value.replace(",", ".").replace(/\s*s?\s*$/, "");
    input.setCustomValidity(Number(text) >= 0 ? "" : "Give a time in seconds, such as 1.5");
    if (!input.validity.valid) return;
    input.defaultValue = input.value;
    change({ [name]: text || null });
  }
  input.addEventListener(
    "keydown",
    ({ key }) => key === "Enter" && (commit(), input.reportValidity()),
  );
  input.addEventListener("blur", () => queueMicrotask(commit)); // drawing anew blurs it too
  return input;
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 */
function rangeFields(profile, { buckets }) {
  const limits = [0, profile.data.bucket_count];
  const [from, to] = ["from", "to"].map((name, i) => {
    const seconds = buckets && buckets[i] !== limits[i] ? bucketStart(profile, buckets[i]) : null;
    return timeField(name, seconds, bucketStart(profile, limits[i]));
  });
  const clear = { class: "chip", href: linkWith({ from: null, to: null }), title: "The whole run" };
  return h("span", "field", "From", from, "to", to, "s", buckets && h("a", clear, "×"));
}

/**
 * @param {Profile} profile
 * @param {string} current
 */
export function metricMenu(profile, current) {
  return menu(
    "Metric",
    "metric",
    current,
    profile.metrics.map(({ name }) => [name, name]),
  );
}

/** The switch between all code and what is left after hiding. */
export function codeChoice() {
  const { own, globs } = summary.hiding;
  const without = globs.length > 0 && `without ${globs.join(", ")}`;
  const some = [(own || !without) && "Only my code", without].filter(Boolean).join(", ");
  const texts = { all: "All code", some: some[0].toUpperCase() + some.slice(1) };
  return choice("code", isHiding(readState()) ? "some" : "all", texts);
}

/**
 * The metric, the filters, and what they leave.
 * @param {Profile} profile
 * @param {Selection} selection
 */
export function filterBar(profile, selection) {
  const { metric, where } = selection;
  const amounts = profile.sliceAmounts(metric);
  const amount = profile.select(selection).reduce((sum, slice) => sum + amounts[slice], 0);
  const share = amount / profile.whole(metric);
  const sum = h(
    "span",
    { id: "selected", class: "push", "data-amount": amount },
    h("b", {}, format.amount(amount, metric)),
    share < 1 && h("span", "faint", ` · ${format.percent(share)} of the run`),
    basis(metric.basis),
  );
  return h(
    "div",
    "toolbar",
    metricMenu(profile, metric.name),
    profile.data.bucket_count > 0 && rangeFields(profile, selection),
    codeChoice(),
    Object.entries(where).map(([key, text]) => chip(key, text)),
    sum,
  );
}

/**
 * The filter bar, over a strip of the metric along the run.
 * @param {Profile} profile
 * @param {Selection} selection
 */
export function filterPanel(profile, selection) {
  const slices = profile.select({ ...selection, buckets: null });
  const sums = profile.byBucket(slices, selection.metric);
  const most = Math.max(0, ...sums);
  const heights = sums.map((sum) => sum / most);
  const strip = most > 0 && h("div", "lane", area(heights, "activity"));
  const chart = strip && timeChart(profile, selection.buckets, strip, timeAxis(profile));
  return h("section", "card filters", filterBar(profile, selection), chart);
}

/**
 * What the report says of hot functions that are mostly inlined code, if it counts the same costs.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {State} state
 */
export async function inlinedParts(profile, { metric, where, buckets }, state) {
  if (metric !== profile.metric() || buckets || Object.keys(where).length) return null;
  return notes((await loadDocument(shown("report", state))).remarks ?? []);
}

/**
 * Why there is nothing to show.
 * @param {Profile} profile
 * @param {Selection} selection
 * @returns {Content}
 */
export function nothingSelected(profile, { metric }) {
  if (!profile.whole(metric)) {
    const reason =
      "A short program may end before its first sample. Sample faster, or simulate it.";
    const commands = "payoff record -F 10000 ./program\npayoff sim ./program";
    return empty(`This run has no ${metric.name}`, reason, commands);
  }
  const cleared = Object.fromEntries(["from", "to", ...FILTER_KEYS].map((key) => [key, null]));
  const link = h("a", { href: linkWith(cleared) }, "Remove them");
  return h("div", "empty", h("h2", {}, "The filters leave nothing"), h("p", {}, link));
}

/**
 * The key that costs are split by, if any, and the menu that chooses it.
 * @param {Profile} profile
 * @param {State} state
 */
export function splitChoice(profile, state) {
  const keys = FILTER_KEYS.filter((key) => key !== "pid" && profile.varies(key));
  const split = keys.find((key) => key === state.split);
  /** @type {[string, string][]} */
  const options = keys.map((key) => [key, key === "cpu" ? "CPU" : key]);
  const choose = (/** @type {string} */ key) => change({ split: key || null, zoom: null });
  const control = menu("Split by", "split", split ?? "", [["", "nothing"], ...options], choose);
  return { split, control: keys.length > 0 && control };
}
