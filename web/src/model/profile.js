// A run's costs as payoff added them up: see src/analyze/query/breakdown.h. The page only sums.

/** @import { Row } from "#model/documents.js" */
/** @import { Tuples } from "#model/grouping.js" */
import { CallTree } from "#model/call_tree.js";
import { loadDocument, remember } from "#model/documents.js";
import { Grouping, textOf } from "#model/grouping.js";

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} unit  "ns" or "count"
 * @property {string} basis
 * @property {boolean} has_callers
 *
 * @typedef {object} Walk  For each frame, the tuples that it passes through, innermost first.
 * @property {Tuples} keys
 * @property {number[]} sizes  by frame
 * @property {number[]} steps  those of all frames, end to end
 *
 * @typedef {object} Breakdown
 * @property {Metric[]} metrics
 * @property {string[]} user_modules
 * @property {number} bucket_microseconds
 * @property {number} bucket_count
 * @property {Tuples} slices
 * @property {Walk} places  out through inlined calls
 * @property {Walk} loops  out through enclosing loops
 * @property {number[]} stack_callers  how many stacks back the caller is; stack 0 is none
 * @property {number[]} stack_frames
 * @property {number[]} slice_sizes  in cells, which lie in the order of their slices
 * @property {number[]} cell_stacks  each less the one before it in its slice
 * @property {number[]} cell_amounts  all cells' samples, then all their amounts of each metric
 *
 * @typedef {object} Selection  Which costs count.
 * @property {Metric} metric
 * @property {Record<string, string>} where  the values that keys of slices must have
 * @property {[number, number] | null} buckets  the first, and the one after the last
 *
 * @typedef {{ row: Row, slices: number[], amount: number }} Part
 */

/** @type {Metric} */
const SAMPLES = { name: "samples", unit: "count", basis: "measured", has_callers: true };

/** What these alone tell apart, the walk through loops does. */
const LOOP_KEYS = ["module", "function", "loop"];

export class Profile {
  /** @type {Map<string, CallTree>} */
  #trees = new Map();
  /** @type {Map<string, Grouping>} */
  #groupings = new Map();
  /** @type {Map<Metric, Float64Array>} */
  #sliceAmounts = new Map();

  /** @param {Breakdown} data */
  constructor(data) {
    this.data = data;
    this.bucketSeconds = data.bucket_microseconds / 1e6;
    this.userModules = new Set(data.user_modules);
    this.sliceStarts = runningSums(data.slice_sizes);
    this.slots = [SAMPLES, ...data.metrics];
    this.metrics = this.whole(SAMPLES) ? [...data.metrics, SAMPLES] : data.metrics;
  }

  /**
   * The metric of this name, or else the run's first.
   * @param {string} [name]
   */
  metric(name) {
    return this.metrics.find((metric) => metric.name === name) ?? this.metrics[0];
  }

  /** @param {Metric} metric */
  #amountsStart(metric) {
    return this.slots.indexOf(metric) * this.data.cell_stacks.length;
  }

  /** @param {Metric} metric */
  sliceAmounts(metric) {
    return remember(this.#sliceAmounts, metric, () => {
      const { cell_amounts: amounts, slice_sizes: sizes } = this.data;
      const sums = new Float64Array(sizes.length);
      let at = this.#amountsStart(metric);
      for (let slice = 0; slice < sizes.length; slice++) {
        for (const end = at + sizes[slice]; at < end; at++) sums[slice] += amounts[at];
      }
      return sums;
    });
  }

  /** @param {Metric} metric */
  whole(metric) {
    return this.sliceAmounts(metric).reduce((sum, amount) => sum + amount, 0);
  }

  /**
   * Whether the slices differ in a key.
   * @param {string} key
   */
  varies(key) {
    return this.data.slices[key]?.values.length > 1;
  }

  /** @param {string} name  of a function */
  isOnlyInlined(name) {
    const { keys } = this.data.places;
    return keys.inline.values.includes(name) && !keys.function.values.includes(name);
  }

  /**
   * The slice's bucket, or -1 if its costs have no time.
   * @param {number} slice
   */
  bucketOf(slice) {
    const { values, codes } = this.data.slices.bucket;
    return Number(values[codes[slice]] ?? -1);
  }

  /**
   * The slices that are selected and have some of the metric.
   * @param {Selection} selection
   */
  select({ metric, where, buckets }) {
    const amounts = this.sliceAmounts(metric);
    let slices = [];
    for (let slice = 0; slice < amounts.length; slice++) if (amounts[slice]) slices.push(slice);
    for (const [key, text] of Object.entries(where)) {
      const { values, codes } = this.data.slices[key];
      const wanted = values.findIndex((value) => textOf(value) === text);
      slices = slices.filter((slice) => codes[slice] === wanted);
    }
    if (!buckets) return slices;
    const [first, end] = buckets;
    return slices.filter((slice) => this.bucketOf(slice) >= first && this.bucketOf(slice) < end);
  }

  /**
   * The selected slices, divided by some of their keys. The costliest part comes first.
   * @param {Selection} selection
   * @param {string[]} keys
   * @returns {Part[]}
   */
  divide(selection, keys) {
    const make = () => new Grouping(this.data.slices, keys);
    const grouping = remember(this.#groupings, keys.join(), make);
    const amounts = this.sliceAmounts(selection.metric);
    /** @type {Map<number, Part>} */
    const parts = new Map();
    for (const slice of this.select(selection)) {
      const group = grouping.groupOf[slice];
      const part = remember(parts, group, () => ({
        row: grouping.row(group),
        slices: [],
        amount: 0,
      }));
      part.slices.push(slice);
      part.amount += amounts[slice];
    }
    return [...parts.values()].sort((a, b) => b.amount - a.amount);
  }

  /**
   * @param {number[]} slices
   * @param {Metric} metric
   */
  byBucket(slices, metric) {
    const amounts = this.sliceAmounts(metric);
    const sums = new Float64Array(this.data.bucket_count);
    for (const slice of slices) {
      if (this.bucketOf(slice) >= 0) sums[this.bucketOf(slice)] += amounts[slice];
    }
    return sums;
  }

  /**
   * The costs of these slices at each node of a tree.
   * @param {CallTree} tree
   * @param {number[]} slices
   * @param {Metric} metric
   */
  weigh(tree, slices, metric) {
    const { cell_amounts: amounts, cell_stacks: steps } = this.data;
    const { nodeOfStack } = tree;
    const start = this.#amountsStart(metric);
    const self = new Float64Array(tree.count);
    for (const slice of slices) {
      const end = this.sliceStarts[slice + 1];
      for (let cell = this.sliceStarts[slice], stack = 0; cell < end; cell++) {
        stack += steps[cell];
        self[nodeOfStack[stack]] += amounts[start + cell];
      }
    }
    return tree.withTotals(self);
  }

  /**
   * The calling tree whose nodes are told apart by these keys of places.
   * @param {string[]} keys
   */
  tree(keys) {
    return remember(this.#trees, keys.join(), () => {
      const { loops, places, stack_callers: callers, stack_frames: frames } = this.data;
      const walk = keys.every((key) => LOOP_KEYS.includes(key)) ? loops : places;
      const paths = { starts: runningSums(walk.sizes), steps: walk.steps };
      return new CallTree(new Grouping(walk.keys, keys), paths, callers, frames);
    });
  }
}

/**
 * Where each of some stretches starts, and then where the last ends.
 * @param {number[]} sizes
 */
function runningSums(sizes) {
  const starts = new Int32Array(sizes.length + 1);
  for (let i = 0; i < sizes.length; i++) starts[i + 1] = starts[i] + sizes[i];
  return starts;
}

/** @type {Map<string, Promise<Profile>>} */
const profiles = new Map();

/** @param {"profile" | "baseline"} name */
export function loadProfile(name = "profile") {
  return remember(profiles, name, async () => new Profile(await loadDocument(name)));
}
