// Chooses among a run's costs and sums them, which is all the arithmetic that the page does.

/** @import { Breakdown, Metric, Walk } from "#model/breakdown.js" */
/** @import { Row } from "#model/documents.js" */
/** @import { Costs, Paths } from "#model/stacks.js" */
import { loadBreakdown, runningSums, withoutHidden } from "#model/breakdown.js";
import { CallTree } from "#model/call_tree.js";
import { loadDocument, remember } from "#model/documents.js";
import { Grouping, textOf } from "#model/grouping.js";
import { addUp } from "#model/stacks.js";

/**
 * @typedef {object} Selection  Which costs count.
 * @property {Metric} metric
 * @property {Record<string, string>} where  the values that keys of slices must have
 * @property {[number, number] | null} buckets  the first, and the one after the last
 *
 * @typedef {{ slices: number[], metric: Metric, made: Map<unknown, any> }} Sums
 * @typedef {{ row: Row, slices: number[], amount: number }} Part
 */

/** @type {Metric} */
const SAMPLES = { name: "samples", unit: "count", basis: "measured", has_callers: true };

/** What these alone tell apart, the walk through loops does. */
const LOOP_KEYS = ["module", "function", "loop"];

export class Profile {
  /** @type {Map<string, CallTree>} */
  #trees = new Map();
  /** @type {Sums | null} */
  #latest = null;
  /** @type {Map<string, Paths>} */
  #paths = new Map();
  /** @type {Map<string, Grouping>} */
  #groupings = new Map();
  /** @type {Map<Metric, Float64Array>} */
  #sliceAmounts = new Map();

  /**
   * @param {Breakdown} data
   * @param {Walk} places  out through inlined calls
   * @param {Walk} loops  out through enclosing loops
   */
  constructor(data, places, loops) {
    this.data = data;
    this.places = places;
    this.loops = loops;
    this.bucketSeconds = data.bucket_microseconds / 1e6;
    this.userModules = new Set(data.user_modules);
    this.slots = [SAMPLES, ...data.metrics];
    // Windows cover a few loops for a moment each, so their counts divide nothing up.
    const whole = data.metrics.filter(({ basis }) => basis !== "simulated in windows");
    this.metrics = this.whole(SAMPLES) ? [...whole, SAMPLES] : whole;
  }

  /**
   * The metric of this name, or else the run's first.
   * @param {string} [name]
   */
  metric(name) {
    return this.metrics.find((metric) => metric.name === name) ?? this.metrics[0];
  }

  /** @param {Metric} metric */
  #cellAmounts(metric) {
    return this.data.cellAmounts[this.slots.indexOf(metric)];
  }

  /** @param {Metric} metric */
  sliceAmounts(metric) {
    return remember(this.#sliceAmounts, metric, () => {
      const [amounts, starts] = [this.#cellAmounts(metric), this.data.sliceStarts];
      const sums = new Float64Array(starts.length - 1);
      for (let slice = 0; slice < sums.length; slice++) {
        for (let cell = starts[slice]; cell < starts[slice + 1]; cell++)
          sums[slice] += amounts[cell];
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

  /** @param {Metric} metric */
  everything(metric) {
    return this.select({ metric, where: {}, buckets: null });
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
   * Most clicks change what is shown of some costs, and not which costs. So what was last worked
   * out stays, until other costs are asked for.
   * @template T
   * @param {number[]} slices
   * @param {Metric} metric
   * @param {unknown} what  tells it from the rest
   * @param {() => T} make
   * @returns {T}
   */
  recall(slices, metric, what, make) {
    let latest = this.#latest;
    const isSame = latest?.metric === metric && latest.slices.length === slices.length;
    if (!latest || !isSame || latest.slices.some((slice, i) => slice !== slices[i])) {
      latest = this.#latest = { slices, metric, made: new Map() };
    }
    return remember(latest.made, what, make);
  }

  /**
   * @param {number[]} slices
   * @param {Metric} metric
   * @param {Int32Array | null} indexOfStack  where its costs go; with null, at its own number
   * @param {number} count
   */
  #sum(slices, metric, indexOfStack, count) {
    const { sliceStarts: starts, cellStacks } = this.data;
    const amounts = this.#cellAmounts(metric);
    const sums = new Float64Array(count);
    for (const slice of slices) {
      for (let cell = starts[slice]; cell < starts[slice + 1]; cell++) {
        const index = indexOfStack ? indexOfStack[cellStacks[cell]] : cellStacks[cell];
        if (index >= 0) sums[index] += amounts[cell];
      }
    }
    return sums;
  }

  /**
   * The costs of these slices, grouped by some keys of places.
   * @param {string[]} keys
   * @param {number[]} slices
   * @param {Metric} metric
   */
  flatten(keys, slices, metric) {
    const [paths, { stacks }] = [this.#pathsOf(keys), this.data];
    const { grouping, starts, steps } = paths;
    const [byFrame, below] = this.recall(slices, metric, stacks, () => {
      const byStack = this.#sum(slices, metric, null, stacks.frames.length);
      return [stacks.byFrame(byStack, starts.length - 1), addUp(byStack, stacks.callers)];
    });
    return this.recall(slices, metric, paths, () => {
      const self = new Float64Array(grouping.count);
      byFrame.forEach((amount, frame) => amount && (self[steps[starts[frame]]] += amount));
      return { self, total: stacks.totals(below, paths), grouping };
    });
  }

  /**
   * The costs of these slices at each node of a tree.
   * @param {CallTree} tree
   * @param {number[]} slices
   * @param {Metric} metric
   * @returns {Costs}
   */
  weigh(tree, slices, metric) {
    return this.recall(slices, metric, tree, () => {
      const self = this.#sum(slices, metric, tree.nodeOfStack, tree.count);
      return { self, total: addUp(self.slice(), tree.parents) };
    });
  }

  /**
   * The costs of these slices by place, with each given to the innermost wanted place on its stack.
   * @param {(place: number) => boolean} isWanted
   * @param {number[]} slices
   * @param {Metric} metric
   */
  charge(isWanted, slices, metric) {
    const { sizes, steps, keys } = this.places;
    const placeOfFrame = new Int32Array(sizes.length).fill(-1);
    for (let frame = 0, first = 0; frame < sizes.length; first += sizes[frame++]) {
      for (let step = first + sizes[frame] - 1; step >= first; step--) {
        if (isWanted(steps[step])) placeOfFrame[frame] = steps[step];
      }
    }
    const nearest = this.data.stacks.nearest(placeOfFrame);
    return this.#sum(slices, metric, nearest, keys.line.codes.length);
  }

  /**
   * Gives places a key that is 1 in a loop and in the loops inside it, and returns its name.
   * @param {string} loop  empty for the code outside all loops
   */
  keyWithin(loop) {
    const [name, { places, loops }] = [`within ${loop}`, this];
    if (name in places.keys) return name;
    const codes = places.keys.loop.codes.map(() => 0);
    const wanted = loops.keys.loop.values.findIndex((value) => textOf(value) === loop);
    const [nests, starts] = [runningSums(loops.sizes), runningSums(places.sizes)];
    for (let frame = 0; frame < places.sizes.length; frame++) {
      const nest = loops.steps.slice(nests[frame], nests[frame + 1]);
      if (!nest.some((step) => loops.keys.loop.codes[step] === wanted)) continue;
      for (const place of places.steps.slice(starts[frame], starts[frame + 1])) codes[place] = 1;
    }
    places.keys[name] = { values: [0, 1], codes };
    return name;
  }

  /** @param {string[]} keys */
  #pathsOf(keys) {
    return remember(this.#paths, keys.join(), () => {
      const walk = keys.every((key) => LOOP_KEYS.includes(key)) ? this.loops : this.places;
      const grouping = new Grouping(walk.keys, keys);
      const steps = Int32Array.from(walk.steps, (tuple) => grouping.groupOf[tuple]);
      return { grouping, starts: runningSums(walk.sizes), steps };
    });
  }

  /**
   * The calling tree of functions. Its groups are those that flatten() gives for the key and
   * "module".
   * @param {"function" | "inline"} key
   */
  tree(key) {
    const make = () => new CallTree(this.data.stacks, this.#pathsOf([key, "module"]));
    return remember(this.#trees, key, make);
  }
}

/** @type {Map<string, Promise<Profile>>} */
const profiles = new Map();

/**
 * @param {string} name  "profile" or "baseline", perhaps after "hidden-"
 * @returns {Promise<Profile>}
 */
export function loadProfile(name = "profile") {
  return remember(profiles, name, async () => {
    const whole = name.replace("hidden-", "");
    const [data, places, loops] = await Promise.all([
      whole === name ? loadBreakdown(name) : loadProfile(whole).then((profile) => profile.data),
      loadDocument(`${name}-places`),
      loadDocument(`${name}-loops`),
    ]);
    return new Profile(whole === name ? data : withoutHidden(data, loops), places, loops);
  });
}
