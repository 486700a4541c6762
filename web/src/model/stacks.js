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
   * @param {Int32Array} returns  how many calls of the stack before it have returned, by each
   * @param {Int32Array} frames
   */
  constructor(returns, frames) {
    const { length } = frames;
    const callers = new Int32Array(length);
    const ends = new Int32Array(length).fill(length);
    for (let stack = 1; stack < length; stack++) {
      let caller = stack - 1;
      for (let left = returns[stack]; left > 0; left--, caller = callers[caller]) {
        ends[caller] = stack;
      }
      callers[stack] = caller;
    }
    this.frames = frames;
    this.callers = callers;
    this.ends = ends; // the first stack that is not below each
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
