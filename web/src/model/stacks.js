// A run's stacks, depth first: those below one follow it without a gap. Stack 0 is the empty one.

/** @import { Grouping } from "#model/grouping.js" */

/**
 * @typedef {{ self: Float64Array, total: Float64Array }} Costs  by stack, node or group
 *
 * @typedef {object} Paths  The groups that each frame passes through, innermost first.
 * @property {Grouping} grouping
 * @property {Int32Array} starts  by frame, in the steps
 * @property {Int32Array} steps
 */

/**
 * Adds to each node's amount those of all the nodes below it.
 * @param {Float64Array} amounts
 * @param {Int32Array} parents  each earlier than its child
 */
export function addUp(amounts, parents) {
  for (let node = amounts.length - 1; node > 0; node--) amounts[parents[node]] += amounts[node];
  return amounts;
}

export class Stacks {
  /** @type {Int32Array | undefined} */
  #ends;

  /**
   * @param {Int32Array} callers
   * @param {Int32Array} frames
   */
  constructor(callers, frames) {
    this.frames = frames;
    this.callers = callers;
  }

  /** For each stack, the first that is not below it. */
  #findEnds() {
    const { callers } = this;
    const ends = new Int32Array(callers.length);
    for (let stack = callers.length - 1; stack > 0; stack--) {
      ends[stack] ||= stack + 1;
      ends[callers[stack]] ||= ends[stack];
    }
    return ends;
  }

  /**
   * The stacks with some frames taken out, and the new number of each, which is 0 if nothing is
   * left of it. One more is added at the end, with the frame `refuge` alone.
   * @param {(frame: number) => boolean} isDropped
   * @param {number} refuge
   */
  without(isDropped, refuge) {
    const { length } = this.frames;
    const numbers = new Int32Array(length);
    const [callers, frames] = [new Int32Array(length + 1), new Int32Array(length + 1)];
    let count = 1;
    for (let stack = 1; stack < length; stack++) {
      numbers[stack] = numbers[this.callers[stack]];
      if (isDropped(this.frames[stack])) continue;
      callers[count] = numbers[stack];
      frames[count] = this.frames[stack];
      numbers[stack] = count++;
    }
    frames[count++] = refuge;
    return { stacks: new Stacks(callers.subarray(0, count), frames.subarray(0, count)), numbers };
  }

  /**
   * @param {Float64Array} amounts  by stack
   * @param {number} count  of frames
   */
  byFrame(amounts, count) {
    const { frames } = this;
    const sums = new Float64Array(count);
    for (let stack = 1; stack < frames.length; stack++) sums[frames[stack]] += amounts[stack];
    return sums;
  }

  /**
   * For each stack, the first group that is met on the way from its frame to the root.
   * @param {Int32Array} groupOfFrame  -1 for none
   */
  nearest(groupOfFrame) {
    const { frames, callers } = this;
    const nearest = new Int32Array(frames.length).fill(-1, 0, 1);
    for (let stack = 1; stack < frames.length; stack++) {
      const own = groupOfFrame[frames[stack]];
      nearest[stack] = own < 0 ? nearest[callers[stack]] : own;
    }
    return nearest;
  }

  /**
   * Costs with callees, by group. As in `payoff report`, under recursion a cost counts once.
   * @param {Float64Array} below  by stack, with its callees
   * @param {Paths} paths
   */
  totals(below, { grouping, starts, steps }) {
    const [frames, ends] = [this.frames, (this.#ends ??= this.#findEnds())];
    const totals = new Float64Array(grouping.count);
    const countedUntil = new Int32Array(grouping.count);
    const seenUntil = new Int32Array(starts.length); // by frame, which spares most steps
    for (let stack = 1; stack < frames.length; stack = below[stack] ? stack + 1 : ends[stack]) {
      const frame = frames[stack];
      if (stack < seenUntil[frame]) continue;
      seenUntil[frame] = ends[stack];
      for (let step = starts[frame]; step < starts[frame + 1]; step++) {
        if (stack < countedUntil[steps[step]]) continue;
        countedUntil[steps[step]] = ends[stack];
        totals[steps[step]] += below[stack];
      }
    }
    return totals;
  }
}
