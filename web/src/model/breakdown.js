// Reads a run's costs as payoff added them up: see src/analyze/query/breakdown.h. Names come as
// JSON. The long lists come as integers in LEB128, end to end in the order that they are read here.

/** @import { Tuples } from "#model/grouping.js" */
import { loadBytes, loadDocument } from "#model/documents.js";
import { Stacks } from "#model/stacks.js";

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} unit  "ns" or "count"
 * @property {string} basis
 * @property {boolean} has_callers
 *
 * @typedef {object} Walk  For each frame, the tuples that it passes through, innermost first.
 * @property {Tuples} keys
 * @property {number[]} sizes  by frame; 0 for one that is hidden
 * @property {number[]} steps  those of all frames, end to end
 *
 * @typedef {object} Names
 * @property {Metric[]} metrics
 * @property {string[]} user_modules
 * @property {number} bucket_microseconds
 * @property {number} bucket_count
 * @property {number} stack_count
 * @property {Tuples} slices
 *
 * @typedef {object} Lists
 * @property {Stacks} stacks
 * @property {Int32Array} sliceStarts  in the cells, which lie in the order of their slices
 * @property {Int32Array} cellStacks
 * @property {Float64Array[]} cellAmounts  the samples, and then each metric
 *
 * @typedef {Names & Lists} Breakdown
 */

class IntegerReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** @param {number} count  of integers that fit 31 bits */
  small(count) {
    const { bytes } = this;
    const list = new Int32Array(count);
    let { at } = this;
    for (let i = 0; i < count; i++) {
      let value = bytes[at] & 127;
      for (let shift = 7; bytes[at++] > 127; shift += 7) value |= (bytes[at] & 127) << shift;
      list[i] = value;
    }
    this.at = at;
    return list;
  }

  /** @param {number} count */
  large(count) {
    const { bytes } = this;
    const list = new Float64Array(count);
    let { at } = this;
    for (let i = 0; i < count; i++) {
      let value = bytes[at] & 127;
      for (let scale = 128; bytes[at++] > 127; scale *= 128) value += (bytes[at] & 127) * scale;
      list[i] = value;
    }
    this.at = at;
    return list;
  }
}

/**
 * Where each of some stretches starts, and then where the last ends.
 * @param {ArrayLike<number>} sizes
 */
export function runningSums(sizes) {
  const starts = new Int32Array(sizes.length + 1);
  for (let i = 0; i < sizes.length; i++) starts[i + 1] = starts[i] + sizes[i];
  return starts;
}

/**
 * Each stack is written as its distance from the one before it in its slice.
 * @param {IntegerReader} reader
 * @param {Int32Array} starts
 */
function readCellStacks(reader, starts) {
  const stacks = reader.small(starts[starts.length - 1]);
  for (let slice = 1; slice < starts.length; slice++) {
    for (let cell = starts[slice - 1] + 1; cell < starts[slice]; cell++) {
      stacks[cell] += stacks[cell - 1];
    }
  }
  return stacks;
}

/** @param {Int32Array} list  how many calls of the stack before it have returned, by each */
function turnIntoCallers(list) {
  for (let stack = 1; stack < list.length; stack++) {
    let caller = stack - 1;
    for (let left = list[stack]; left > 0; left--) caller = list[caller];
    list[stack] = caller;
  }
  return list;
}

/**
 * As `report --hide` does, charges hidden frames to their callers, but not for their calls.
 * @param {Breakdown} data
 * @param {Walk} walk  whose last frame takes the costs that have no caller left
 * @returns {Breakdown}
 */
export function withoutHidden(data, { sizes }) {
  const { stacks, numbers } = data.stacks.without((frame) => !sizes[frame], sizes.length - 1);
  const isKept = (/** @type {number} */ cell) => sizes[data.stacks.frames[data.cellStacks[cell]]];
  const cellAmounts = data.cellAmounts.map((amounts, slot) =>
    data.metrics[slot - 1]?.name === "calls"
      ? amounts.map((amount, cell) => (isKept(cell) ? amount : 0))
      : amounts,
  );
  const cellStacks = data.cellStacks.map((stack) => numbers[stack] || stacks.frames.length - 1);
  return { ...data, stacks, cellStacks, cellAmounts };
}

/**
 * @param {string} name
 * @returns {Promise<Breakdown>}
 */
export async function loadBreakdown(name) {
  /** @type {[Names, Uint8Array]} */
  const [names, bytes] = await Promise.all([loadDocument(name), loadBytes(`${name}-integers`)]);
  const reader = new IntegerReader(bytes);
  const returns = reader.small(names.stack_count);
  const frames = reader.small(names.stack_count);
  const sliceStarts = runningSums(reader.small(names.slices.bucket.codes.length));
  const cellStacks = readCellStacks(reader, sliceStarts);
  const cellAmounts = Array.from({ length: names.metrics.length + 1 }, () =>
    reader.large(cellStacks.length),
  );
  return {
    ...names,
    stacks: new Stacks(turnIntoCallers(returns), frames),
    sliceStarts,
    cellStacks,
    cellAmounts,
  };
}
