// Bytes drawn on cache lines: a structure's fields, and the parts of a line that threads touch.

/** @import { Row, Value } from "#model/documents.js" */
/** @import { Content } from "#ui/dom.js" */
import { css, h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { explain } from "#ui/tooltip.js";
import { facts } from "#ui/widgets.js";

/**
 * @typedef {Row & { field: string, offset: number, size: number, hole_after: number }} Field
 *
 * @typedef {object} Structure
 * @property {string} type
 * @property {number} size
 * @property {number} hot_bytes
 * @property {number} hot_lines
 * @property {number} hole_bytes
 * @property {number | null} share
 * @property {string | null} advice
 * @property {Field[]} fields
 *
 * @typedef {{ start: number, end: number, field: Field | null }} Stretch  a hole has no field
 */

const LINE = 64;
const MOST_LINES = 32;

/**
 * The part of a stretch of bytes that lies in a line, as a style.
 * @param {number} start  from the line's
 * @param {number} end
 */
function within(start, end) {
  return `left: ${css(Math.max(start, 0) / LINE)}; right: ${css(1 - Math.min(end, LINE) / LINE)}`;
}

/**
 * @param {Content} label
 * @param {Content} blocks
 */
function lineRow(label, blocks) {
  return h("div", "cache-line", h("span", "faint cut", label), h("div", "line-bytes", blocks));
}

function ruler() {
  const ticks = Array.from({ length: LINE / 8 }, (_, i) =>
    h("span", { style: `left: ${css(i / 8)}` }, 8 * i),
  );
  return h("div", "cache-line", h("span", "faint", "byte"), h("div", "axis", ticks));
}

/**
 * @param {Field[]} fields
 * @returns {Stretch[]}
 */
function stretchesOf(fields) {
  const all = fields.flatMap((field) => {
    const end = field.offset + field.size;
    return [
      { start: field.offset, end, field },
      { start: end, end: end + field.hole_after, field: null },
    ];
  });
  return all.filter(({ start, end }) => end > start);
}

/**
 * The lines in which something starts or ends. Of too many, those with a hot field come first.
 * @param {Stretch[]} stretches
 */
function linesWorthDrawing(stretches) {
  const byHeat = stretches.toSorted(
    (a, b) => Number(b.field?.hot ?? 0) - Number(a.field?.hot ?? 0),
  );
  const lines = byHeat.flatMap(({ start, end }) =>
    [start, end - 1].map((at) => Math.floor(at / LINE)),
  );
  return [...new Set(lines)].slice(0, MOST_LINES).sort((a, b) => a - b);
}

/**
 * The structure as it lies if it starts a line.
 * @param {Structure} structure
 * @param {string} metric
 * @param {(cost: Value) => string} writeCost
 */
export function structureLines({ fields }, metric, writeCost) {
  const stretches = stretchesOf(fields);
  const whole = fields.reduce((sum, field) => sum + Number(field[metric]), 0);
  /** @type {Map<Element | null, Field | null>} */
  const drawn = new Map();
  /** @type {(stretch: Stretch, base: number) => HTMLElement} */
  function block({ start, end, field }, base) {
    const kind = field ? `field-${field.hot ? "hot" : "cold"}` : "hole";
    const share = field?.[metric] ? format.percent(Number(field[metric]) / whole) : null;
    const attributes = {
      class: kind,
      style: within(start - base, end - base),
      tabindex: field?.hot ? 0 : null,
    };
    const element = h(
      "div",
      attributes,
      h("span", "cut code", field?.field),
      h("span", "cut", share),
    );
    drawn.set(element, field);
    return element;
  }
  const rows = linesWorthDrawing(stretches).map((line, i, lines) => {
    const base = line * LINE;
    const here = stretches.filter(({ start, end }) => start < base + LINE && end > base);
    const skipped = line - (lines[i - 1] ?? -1) - 1;
    const gap =
      skipped > 0 &&
      h("div", "cache-line faint", h("span", {}, "⋯"), format.plural(skipped, "more line"));
    return [
      gap,
      lineRow(
        `+${base}`,
        here.map((stretch) => block(stretch, base)),
      ),
    ];
  });
  const drawing = h("div", "cache-lines layout", ruler(), rows);
  explain(drawing, (target) => {
    const field = drawn.get(target.closest(".line-bytes > *"));
    if (!field) return null;
    const where = `${format.plural(field.size, "byte")} at ${field.offset}`;
    const list = facts([
      ["Type", field.type],
      ["Takes", where],
      [format.title(metric), writeCost(field[metric])],
    ]);
    return [h("strong", "code", field.field), list];
  });
  return drawing;
}

/**
 * A row for each thread. An access whose size is not known is drawn as its first byte.
 * @param {Row[]} sides
 */
export function sharedLine(sides) {
  const rows = [...Map.groupBy(sides, ({ thread }) => thread)].map(([thread, own]) => {
    const blocks = [...Map.groupBy(own, ({ offset }) => Number(offset))].map(
      ([offset, accesses]) => {
        const name = accesses[0].field;
        const kind = accesses.some(({ access }) => access === "write" || access === "atomic")
          ? "writes"
          : "reads";
        const end = offset + Math.max(...accesses.map(({ size }) => Number(size ?? 1)));
        return h(
          "div",
          { class: kind, style: within(offset, end), title: name },
          h("span", "cut code", name),
        );
      },
    );
    return lineRow(thread, blocks);
  });
  return h("div", "cache-lines shared", ruler(), rows);
}
