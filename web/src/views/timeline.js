// What each thread was doing, and when. The flame graph below follows what is chosen here.

/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { State } from "#ui/state.js" */
import { loadDocument } from "#model/documents.js";
import { loadProfile } from "#model/profile.js";
import { commandToSample, shown } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import { filterBar, selectionOf } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { linkWith } from "#ui/state.js";
import { area, bucketStart, timeAxis, timeChart } from "#ui/time_chart.js";
import { explain } from "#ui/tooltip.js";
import { basis, empty, facts, legend, notes } from "#ui/widgets.js";
import { flameCard } from "#views/flame.js";

/**
 * @typedef {object} Lane
 * @property {string} thread
 * @property {number | null} rank
 * @property {Record<string, number[] | undefined>} states  microseconds, by slice
 *
 * @typedef {{ slice_seconds: number, slice_count: number, lanes: Lane[] }} Timeline
 */

/** From the bottom of a lane up. */
const STATES = ["user", "system", "fault", "runnable", "lock", "io", "sleep", "unknown"];
const WORKING_STATES = STATES.slice(0, 3);
const LANES_AT_FIRST = 32;

/** @param {Lane} lane */
function workOf({ states }) {
  const times = WORKING_STATES.flatMap((state) => states[state] ?? []);
  return times.reduce((sum, time) => sum + time, 0) / 1e6;
}

/**
 * States are stacked. Sampling can put a little more than a slice's length in one, and then they
 * keep their proportions.
 * @param {Timeline} timeline
 * @param {Lane} lane
 */
function drawStates(timeline, { states }) {
  const top = new Float64Array(timeline.slice_count);
  const layers = [];
  for (const state of STATES.filter((name) => states[name])) {
    states[state]?.forEach((time, slice) => (top[slice] += time));
    layers.unshift({ state, sums: top.slice() });
  }
  const full = top.map((sum) => Math.max(sum, timeline.slice_seconds * 1e6));
  return layers.map(({ state, sums }) => {
    const heights = sums.map((sum, slice) => sum / full[slice]);
    return area(heights, `state-${state}`);
  });
}

/**
 * @param {Lane} lane
 * @param {Selection} selection
 */
function isChosen({ thread, rank }, { where }) {
  return [where.thread ?? thread, where.rank ?? rank].join() === [thread, rank].join();
}

/**
 * A link that sets a filter, or lifts it if it is set.
 * @param {string} key
 * @param {string} value
 * @param {string} text
 * @param {Selection} selection
 */
function toggle(key, value, text, { where }) {
  const isSet = where[key] === value;
  const href = linkWith({ rank: null, thread: null, [key]: isSet ? null : value });
  const attributes = { href, title: text, "aria-current": isSet, "data-focus": `${key} ${value}` };
  return h("a", { ...attributes, class: key === "thread" && "cut" }, text);
}

/**
 * @param {Lane} lane
 * @param {Selection} selection
 */
function laneName(lane, selection) {
  const { thread, rank } = lane;
  return h(
    "div",
    {},
    rank !== null && toggle("rank", String(rank), `rank ${rank}`, selection),
    toggle("thread", thread, thread, selection),
    h("span", { class: "faint push", title: "Time at work" }, format.seconds(workOf(lane))),
  );
}

/**
 * @param {Timeline} timeline
 * @param {Lane} lane
 * @param {number} slice
 */
function describe({ slice_seconds: length }, { thread, states }, slice) {
  const when = `${format.seconds(slice * length)} to ${format.seconds((slice + 1) * length)}`;
  /** @type {[string, string | null][]} */
  const times = STATES.map((state) => {
    const time = states[state]?.[slice];
    return [state, time ? format.seconds(time / 1e6) : null];
  });
  return [h("strong", {}, thread), facts([["when", when], ...times])];
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Timeline} timeline
 * @param {Lane[]} lanes
 */
function drawLanes(profile, selection, timeline, lanes) {
  // Slices end with the run, and the chart with the last bucket.
  const span = timeline.slice_seconds * timeline.slice_count;
  const style = `width: ${css(span / bucketStart(profile, profile.data.bucket_count))}`;
  const drawn = lanes.map((lane) => {
    const classes = isChosen(lane, selection) ? "lane" : "lane other";
    return h("div", { class: classes, style }, drawStates(timeline, lane));
  });
  const chart = timeChart(profile, selection.buckets, drawn, timeAxis(profile));
  explain(chart, (target, x) => {
    const position = drawn.findIndex((element) => element.contains(target));
    if (position < 0) return null;
    const { left, width } = drawn[position].getBoundingClientRect();
    return describe(
      timeline,
      lanes[position],
      Math.floor(((x - left) / width) * timeline.slice_count),
    );
  });
  const names = lanes.map((lane) => laneName(lane, selection));
  return h("div", lanes.length > 12 ? "lanes many" : "lanes", h("div", "lane-names", names), chart);
}

/**
 * By rank, and then as they were born.
 * @param {Lane[]} lanes
 * @param {number} limit
 */
function busiest(lanes, limit) {
  const ranked = lanes
    .map((lane) => ({ lane, work: workOf(lane) }))
    .sort((a, b) => b.work - a.work);
  const kept = new Set(ranked.slice(0, limit).map(({ lane }) => lane));
  return lanes.filter((lane) => kept.has(lane)).sort((a, b) => Number(a.rank) - Number(b.rank));
}

/** @param {State} state */
export async function timelineView(state) {
  /** @type {[Profile, Timeline, { remarks?: string[] }]} */
  const [profile, timeline, threads] = await Promise.all([
    loadProfile(shown("profile", state)),
    loadDocument("timeline"),
    loadDocument("threads"),
  ]);
  const all = timeline.lanes.filter(({ states }) => Object.keys(states).length);
  if (!all.length || !profile.data.bucket_count) {
    const reason = "This run does not say when its threads ran.";
    return empty("No timeline", reason, commandToSample());
  }
  const selection = selectionOf(profile, state);
  const lanes = busiest(all, state.lanes === "all" ? all.length : LANES_AT_FIRST);
  const seen = STATES.filter((name) => lanes.some(({ states }) => states[name]));
  const rest = format.plural(all.length - lanes.length, "less busy thread");
  const caption = h(
    "div",
    "toolbar",
    legend(seen.map((name) => [`state-${name}`, name])),
    basis("measured"),
    all.length > lanes.length && h("a", { href: linkWith({ lanes: "all" }) }, `Show ${rest}`),
    h("span", "faint push", "Drag to choose a time, or click a thread's name"),
  );
  const chart = drawLanes(profile, selection, timeline, lanes);
  const parts = [filterBar(profile, selection), chart, caption, notes(threads.remarks ?? [])];
  return [h("section", "card", parts), await flameCard(profile, selection, state)];
}
