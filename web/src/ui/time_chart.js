// Charts along the run's time, on which a range is chosen by dragging.

/** @import { Profile } from "#model/profile.js" */
/** @import { Content } from "#ui/dom.js" */
import { css, h } from "#ui/dom.js";
import { change } from "#ui/state.js";

const MOST_TICKS = 12;

/**
 * The time at which a bucket starts, free of rounding's stray digits.
 * @param {Profile} profile
 * @param {number} bucket
 */
export function bucketStart(profile, bucket) {
  return (bucket * profile.data.bucket_microseconds) / 1e6;
}

/**
 * A stepped area. It is a clipped block, so that a hatching on it is not stretched.
 * @param {ArrayLike<number>} heights  by bucket, from 0 to 1
 * @param {string} classes
 */
export function area(heights, classes) {
  const points = ["0 100%"];
  for (let i = 0; i <= heights.length; i++) {
    const [before, after] = [heights[i - 1] ?? 0, heights[i] ?? 0];
    const x = css(i / heights.length);
    if (before !== after) points.push(`${x} ${css(1 - before)}`, `${x} ${css(1 - after)}`);
  }
  points.push("100% 100%");
  return h("div", { class: `area ${classes}`, style: `clip-path: polygon(${points.join()})` });
}

/** @param {Profile} profile */
export function timeAxis(profile) {
  const end = bucketStart(profile, profile.data.bucket_count);
  const decade = 10 ** Math.floor(Math.log10(end / MOST_TICKS));
  const step = decade * ([1, 2, 5].find((factor) => end / (factor * decade) <= MOST_TICKS) ?? 10);
  const ticks = [];
  for (let i = 0; i * step < 0.96 * end; i++) {
    const text = `${Number((i * step).toPrecision(3))} s`;
    ticks.push(h("span", { style: `left: ${css((i * step) / end)}` }, text));
  }
  return h("div", { class: "axis", "aria-hidden": true }, ticks);
}

/**
 * @param {Profile} profile
 * @param {Element} chart
 * @param {number} x  in the window
 */
function bucketAt(profile, chart, x) {
  const { left, width } = chart.getBoundingClientRect();
  const count = profile.data.bucket_count;
  return Math.min(Math.max(Math.floor(((x - left) / width) * count), 0), count - 1);
}

/**
 * Dragging chooses a range, and a click clears it.
 * @param {Profile} profile
 * @param {[number, number] | null} buckets  the range chosen now
 * @param {Content[]} content
 */
export function timeChart(profile, buckets, ...content) {
  const count = profile.data.bucket_count;
  const range = h("div", { class: "range", hidden: true });
  const chart = h("div", "time-chart", ...content, range);
  /** @param {number[]} range */
  function show([first, end]) {
    range.hidden = false;
    range.style.cssText = `left: ${css(first / count)}; right: ${css(1 - end / count)}`;
  }
  if (buckets) show(buckets);

  let anchor = NaN;
  /** @param {number} x */
  function dragged(x) {
    const ends = [bucketAt(profile, chart, anchor), bucketAt(profile, chart, x)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }
  chart.addEventListener("pointerdown", ({ x, button, pointerId }) => {
    if (button !== 0) return;
    anchor = x;
    chart.setPointerCapture(pointerId);
  });
  chart.addEventListener("pointermove", ({ x, pointerId }) => {
    if (chart.hasPointerCapture(pointerId)) show(dragged(x));
  });
  chart.addEventListener("pointerup", ({ x, pointerId }) => {
    if (!chart.hasPointerCapture(pointerId)) return;
    const [from, to] = dragged(x).map((bucket) => bucketStart(profile, bucket));
    const isClick = Math.abs(x - anchor) < 3;
    if (isClick) range.hidden = true;
    change(isClick ? { from: null, to: null } : { from, to });
  });
  return chart;
}
