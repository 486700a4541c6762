// What each thread was doing, and when. The flame graph below follows what is chosen here.

/** @import { Row } from "#model/documents.js" */
/** @import { Profile, Selection } from "#model/profile.js" */
/** @import { State } from "#ui/state.js" */
import { remember } from "#model/documents.js";
import { textOf } from "#model/grouping.js";
import { loadProfile } from "#model/profile.js";
import { h } from "#ui/dom.js";
import { filterBar, selectionOf } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { linkWith } from "#ui/state.js";
import { area, bucketAt, bucketStart, timeAxis, timeChart } from "#ui/time_chart.js";
import { explain } from "#ui/tooltip.js";
import { basis, empty, facts, legend } from "#ui/widgets.js";
import { flameCard } from "#views/flame.js";

/**
 * @typedef {object} Lane
 * @property {Row} row  its thread, and its rank if it has one
 * @property {Map<string, Float64Array>} states  nanoseconds, by bucket
 * @property {number} amount
 */

/** From the bottom of a lane up. */
const STATES = ["user", "system", "fault", "runnable", "lock", "io", "sleep", "idle"];
const TIME_METRICS = ["time", "wait_time"];
const LANES_AT_FIRST = 48;

/** @param {Profile} profile */
function findLanes(profile) {
  const keys = ["rank", "pid", "thread", "state"].filter((key) => key in profile.data.slices);
  /** @type {Map<unknown, Lane>} */
  const lanes = new Map();
  for (const metric of profile.metrics.filter(({ name }) => TIME_METRICS.includes(name))) {
    for (const { row, slices, amount } of profile.divide(
      { metric, where: {}, buckets: null },
      keys,
    )) {
      /** @type {Lane} */
      const lane = remember(lanes, row.thread, () => ({ row, states: new Map(), amount: 0 }));
      const sums = profile.byBucket(slices, metric);
      lane.states.get(textOf(row.state) || "user")?.forEach((sum, i) => (sums[i] += sum));
      lane.states.set(textOf(row.state) || "user", sums);
      if (metric.name === "time") lane.amount += amount;
    }
  }
  return [...lanes.values()];
}

/**
 * By rank, then in the order of their ids, which is usually that of their births.
 * @type {(a: Lane, b: Lane) => number}
 */
function byIdentity({ row: a }, { row: b }) {
  const tid = (/** @type {Row} */ row) => Number(textOf(row.thread).split("/").at(-1));
  return (
    Number(a.rank ?? 0) - Number(b.rank ?? 0) || Number(a.pid) - Number(b.pid) || tid(a) - tid(b)
  );
}

/**
 * States are stacked. Sampling can put a little more than a bucket's length in one, and then they
 * keep their proportions.
 * @param {Profile} profile
 * @param {Lane} lane
 */
function drawLane(profile, { states }) {
  const top = new Float64Array(profile.data.bucket_count);
  const layers = [];
  for (const state of STATES.filter((name) => states.has(name))) {
    states.get(state)?.forEach((amount, bucket) => (top[bucket] += amount));
    layers.unshift({ state, sums: top.slice() });
  }
  const full = top.map((sum) => Math.max(sum, profile.bucketSeconds * 1e9));
  const areas = layers.map(({ state, sums }) =>
    area(
      sums.map((sum, bucket) => sum / full[bucket]),
      `state-${state}`,
    ),
  );
  return h("div", "lane", areas);
}

/**
 * @param {Lane} lane
 * @param {Selection} selection
 */
function laneName({ row, amount }, { where }) {
  const thread = textOf(row.thread);
  const isChosen = where.thread === thread;
  const href = linkWith({ thread: isChosen ? null : thread });
  const attributes = {
    href,
    title: thread,
    "aria-current": isChosen,
    "data-focus": `lane ${thread}`,
  };
  const name = h("span", "cut", row.rank != null && h("b", {}, `rank ${row.rank} `), thread);
  return h("a", attributes, name, h("span", "faint", format.seconds(amount / 1e9)));
}

/**
 * @param {Profile} profile
 * @param {Lane} lane
 * @param {number} bucket
 */
function describe(profile, { row, states }, bucket) {
  const when = `${bucketStart(profile, bucket)} to ${bucketStart(profile, bucket + 1)} s`;
  /** @type {[string, string | null][]} */
  const times = STATES.map((state) => {
    const amount = states.get(state)?.[bucket];
    return [state, amount ? format.seconds(amount / 1e9) : null];
  });
  return [h("strong", {}, row.thread), facts([["when", when], ...times])];
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Lane[]} lanes
 */
function drawLanes(profile, selection, lanes) {
  const drawn = lanes.map((lane) => drawLane(profile, lane));
  const { thread } = selection.where;
  drawn.forEach((lane, i) =>
    lane.classList.toggle("other", Boolean(thread) && lanes[i].row.thread !== thread),
  );
  const chart = timeChart(profile, selection.buckets, drawn, timeAxis(profile));
  explain(chart, (target, x) => {
    const lane = lanes[drawn.findIndex((element) => element.contains(target))];
    return lane && describe(profile, lane, bucketAt(profile, chart, x));
  });
  const names = h(
    "div",
    "lane-names",
    lanes.map((lane) => laneName(lane, selection)),
  );
  return h("div", lanes.length > 12 ? "lanes many" : "lanes", names, chart);
}

/** @param {State} state */
export async function timelineView(state) {
  const profile = await loadProfile();
  const all = profile.data.bucket_count ? findLanes(profile) : [];
  if (!all.length) {
    const reason = "This run does not say when its threads ran. A sampled run does.";
    return empty("No timeline", reason, "payoff record ./program");
  }
  const selection = selectionOf(profile, state);
  const limit = state.lanes === "all" ? all.length : LANES_AT_FIRST;
  const lanes = all
    .sort((a, b) => b.amount - a.amount)
    .slice(0, limit)
    .sort(byIdentity);
  const seen = STATES.filter((name) => lanes.some(({ states }) => states.has(name)));
  const rest = format.plural(all.length - limit, "less busy thread");
  const caption = h(
    "div",
    "toolbar",
    legend(seen.map((name) => [`state-${name}`, name])),
    basis("measured"),
    all.length > limit && h("a", { href: linkWith({ lanes: "all" }) }, `Show ${rest}`),
    h("span", "faint push", "Drag to choose a time, or click a thread's name"),
  );
  const timeline = [filterBar(profile, selection), drawLanes(profile, selection, lanes), caption];
  return [h("section", "card", timeline), flameCard(profile, selection, state)];
}
