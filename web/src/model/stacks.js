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
 * @param {Float64Array} self
 * @param {Int32Array} parents  each earlier than its child
 * @returns {Costs}
 */
export function withTotals(self, parents) {
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[parents[node]] += total[node];
  return { self, total };
}

/**
 * @param {number} count
 * @returns {Costs}
 */
export function noCosts(count) {
  return { self: new Float64Array(count), total: new Float64Array(count) };
}

export class Stacks {
  /**
   * @param {Int32Array} callers
   * @param {Int32Array} frames
   */
  constructor(callers, frames) {
    const ends = new Int32Array(frames.length);
    for (let stack = frames.length - 1; stack > 0; stack--) {
      ends[stack] ||= stack + 1;
      ends[callers[stack]] ||= ends[stack];
    }
    this.frames = frames;
    this.callers = callers;
    this.ends = ends; // the first stack that is not below each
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
    return { stacks: new Stacks(callers.slice(0, count), frames.slice(0, count)), numbers };
  }

  /**
   * Gives each cost to the first group that is met on the way from its frame to the root.
   * @param {Float64Array} amounts  by stack
   * @param {Int32Array} groupOfFrame  -1 for none
   * @param {number} count  of groups
   */
  charge(amounts, groupOfFrame, count) {
    const { frames, callers } = this;
    const sums = new Float64Array(count);
    const nearest = new Int32Array(frames.length).fill(-1, 0, 1);
    for (let stack = 1; stack < frames.length; stack++) {
      const own = groupOfFrame[frames[stack]];
      const group = (nearest[stack] = own < 0 ? nearest[callers[stack]] : own);
      if (group >= 0) sums[group] += amounts[stack];
    }
    return sums;
  }

  /**
   * Costs by group. As in `payoff report`, under recursion a cost counts once for a group.
   * @param {Costs} byStack
   * @param {Paths} paths
   */
  flatten({ self: amounts, total: below }, { grouping, starts, steps }) {
    const { frames, ends } = this;
    const { self, total } = noCosts(grouping.count);
    const countedUntil = new Int32Array(grouping.count);
    for (let stack = 1; stack < frames.length; stack = below[stack] ? stack + 1 : ends[stack]) {
      if (!below[stack]) continue;
      const frame = frames[stack];
      self[steps[starts[frame]]] += amounts[stack];
      for (let step = starts[frame]; step < starts[frame + 1]; step++) {
        if (stack < countedUntil[steps[step]]) continue;
        countedUntil[steps[step]] = ends[stack];
        total[steps[step]] += below[stack];
      }
    }
    return { self, total };
  }
}
