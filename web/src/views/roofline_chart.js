// The roofline, on logarithmic axes. Roofs are named where they are drawn, so it needs no colours.

import { h, svg } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { loopLink } from "#ui/links.js";
import { linkTo } from "#ui/state.js";
import { explain } from "#ui/tooltip.js";
import { facts } from "#ui/widgets.js";

/**
 * @typedef {object} Roof
 * @property {string} name
 * @property {number} cores
 * @property {number} [gbytes]  a second, for a level of memory
 * @property {number} [gflops]  for arithmetic
 * @property {number} [element_bytes]
 *
 * @typedef {object} Point
 * @property {string | null} function
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} address  null for a region
 * @property {string | null} region
 * @property {number | null} share
 * @property {number} threads
 * @property {string} level  that its intensity is for
 * @property {number | null} intensity  null where no byte moves
 * @property {number | null} gflops
 * @property {number | null} roof_gflops
 * @property {string | null} limit
 *
 * @typedef {{ low: number, high: number, at: (value: number) => number }} Axis  in powers of ten
 * @typedef {{ x: Axis, y: Axis, peak: number, fastest: number }} Frame
 */

const [WIDTH, HEIGHT] = [1200, 470];
const [LEFT, RIGHT, TOP, BOTTOM] = [60, 1000, 10, 425];
const LABEL_HEIGHT = 14;

/** @param {Point} point */
export function pointName({ function: name, file, line, address, region }) {
  if (address === null) return `region ${region}`;
  return `${file ? format.place(file, line) : address} in ${name}`;
}

/** @param {Point} point */
export function pointLink({ function: name, address, region }) {
  return address === null ? linkTo("tables", { region }) : loopLink({ function: name, address });
}

/**
 * @param {(number | null)[]} values  that must fit
 * @param {number} from  in the picture
 * @param {number} to
 * @returns {Axis}
 */
function axisFor(values, from, to) {
  const powers = values.flatMap((value) => (value ? [Math.log10(value)] : []));
  const [low, high] = [Math.floor(Math.min(...powers) - 0.1), Math.max(...powers) + 0.15];
  const along = (/** @type {number} */ value) => (Math.log10(value) - low) / (high - low);
  return { low, high, at: (value) => from + (to - from) * Math.min(Math.max(along(value), 0), 1) };
}

/** @param {Frame} frame */
function grid({ x, y }) {
  const ticks = (/** @type {Axis} */ { low, high }) =>
    Array.from({ length: Math.floor(high) - low + 1 }, (_, i) => Number(`1e${low + i}`));
  const middle = { "text-anchor": "middle" };
  const upright = `translate(14 ${(TOP + BOTTOM) / 2}) rotate(-90)`;
  return svg(
    "g",
    { class: "grid" },
    ticks(x).map((tick) => [
      svg("path", { d: `M${x.at(tick)} ${TOP}V${BOTTOM}` }),
      svg("text", { x: x.at(tick), y: BOTTOM + 16, ...middle }, tick),
    ]),
    ticks(y).map((tick) => [
      svg("path", { d: `M${LEFT} ${y.at(tick)}H${RIGHT}` }),
      svg("text", { x: LEFT - 8, y: y.at(tick) + 4, "text-anchor": "end" }, tick),
    ]),
    svg(
      "text",
      { x: (LEFT + RIGHT) / 2, y: HEIGHT - 6, ...middle },
      "Flops a byte, at the level named beside each point",
    ),
    svg("text", { transform: upright, ...middle }, "GFLOP/s"),
  );
}

/**
 * @param {Frame} frame
 * @param {Roof} roof
 * @param {number} position  among the levels; their names are staggered, as they may lie close
 */
function slope({ x, y, peak }, { name, gbytes = 0 }, position) {
  const from = Math.max(10 ** x.low, 10 ** y.low / gbytes);
  const to = Math.min(10 ** x.high, (peak || 10 ** y.high) / gbytes);
  const [x1, y1, x2, y2] = [x.at(from), y.at(from * gbytes), x.at(to), y.at(to * gbytes)];
  const transform = `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
  const label = `${name} · ${format.number(gbytes)} GB/s`;
  return [
    svg("line", { x1, y1, x2, y2 }),
    svg("text", { transform, x: 12 + 110 * position, y: -4 }, label),
  ];
}

/**
 * @param {Frame} frame
 * @param {Roof[]} roofs  of arithmetic
 */
function ceilings({ x, y, fastest }, roofs) {
  let labelY = -Infinity;
  return roofs
    .toSorted((a, b) => Number(b.gflops) - Number(a.gflops))
    .map(({ name, gflops = 0, element_bytes: bytes }) => {
      labelY = Math.max(y.at(gflops) + 4, labelY + LABEL_HEIGHT);
      const d = `M${fastest ? x.at(gflops / fastest) : LEFT} ${y.at(gflops)}H${RIGHT}`;
      const label = svg("text", { x: RIGHT + 8, y: labelY }, `${name} · ${format.number(gflops)}`);
      return svg("g", { class: bytes === 4 && "single" }, svg("path", { d }), label);
    });
}

/**
 * @param {Frame} frame
 * @param {Point} point
 * @param {number} number
 */
function dot({ x, y }, point, number) {
  const [cx, cy] = [x.at(point.intensity ?? Infinity), y.at(Number(point.gflops))];
  // A region often lies on its loop, so it is a ring around that, with its number on the left.
  const r = (point.address ? 8 : 13) + 6 * Math.sqrt(point.share ?? 0);
  const attributes = { href: pointLink(point), class: point.address ? "point" : "point region" };
  return svg(
    "a",
    { ...attributes, "aria-label": pointName(point) },
    point.roof_gflops !== null && svg("path", { d: `M${cx} ${cy}V${y.at(point.roof_gflops)}` }),
    svg("circle", { cx, cy, r }),
    svg("text", { x: point.address ? cx : cx - r - 8, y: cy + 4, class: "digit" }, number),
    svg(
      "text",
      { x: cx + r + (point.address ? 9 : 4), y: cy + 4 },
      point.intensity === null ? "∞" : point.level,
    ),
  );
}

/** @param {Point} point */
function describe(point) {
  const list = facts([
    ["Time", format.percent(point.share)],
    ["GFLOP/s", format.number(point.gflops)],
    ["Its roof", `${format.number(point.roof_gflops)} (${point.limit ?? "unknown"})`],
    ["Flops a byte", `${format.number(point.intensity)} at ${point.level}`],
  ]);
  return [h("strong", "code", pointName(point)), list];
}

/**
 * @param {Roof[]} roofs  for these cores
 * @param {Point[]} points  all of them, for their numbers
 * @param {number} cores
 */
export function rooflineChart(roofs, points, cores) {
  const shown = points.filter(({ threads, gflops }) => threads === cores && gflops);
  shown.sort((a, b) => Number(Boolean(a.address)) - Number(Boolean(b.address))); // loops on top
  const [levels, arithmetic] = [
    roofs.filter((roof) => roof.gbytes),
    roofs.filter((roof) => roof.gflops),
  ];
  const peak = Math.max(0, ...arithmetic.map(({ gflops = 0 }) => gflops));
  const frame = {
    x: axisFor([0.02, 20, ...shown.map(({ intensity }) => intensity)], LEFT, RIGHT),
    y: axisFor([0.2, 10, peak, ...shown.map(({ gflops }) => gflops)], BOTTOM, TOP),
    peak,
    fastest: Math.max(0, ...levels.map(({ gbytes = 0 }) => gbytes)),
  };
  const dots = shown.map((point) => dot(frame, point, points.indexOf(point) + 1));
  const lines = [levels.map((roof, i) => slope(frame, roof, i)), ceilings(frame, arithmetic)];
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "Roofline" };
  const chart = h(
    "div",
    "roofline",
    svg("svg", box, grid(frame), svg("g", { class: "roofs" }, lines), dots),
  );
  explain(chart, (target) => {
    const point = shown[dots.findIndex((element) => element.contains(target))];
    return point && describe(point);
  });
  return chart;
}
