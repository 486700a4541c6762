// The top-down tree of a run's functions. As in `payoff report`, one that calls itself directly is
// one node.

/** @import { Costs, Paths, Stacks } from "#model/stacks.js" */
import { PairIndex } from "#model/pair_index.js";
import { noCosts, withTotals } from "#model/stacks.js";

/** The node above all stacks. It has no group, and also stands for no node in links. */
export const ROOT = 0;

export class CallTree {
  /**
   * @param {Stacks} stacks
   * @param {Paths} paths
   */
  constructor(stacks, paths) {
    this.grouping = paths.grouping;
    this.nodeOfStack = new Int32Array(stacks.frames.length);
    const nodes = this.#grow(stacks, paths);
    this.count = nodes.count;
    this.parents = nodes.firsts.slice(0, nodes.count); // each is an earlier node
    this.groups = nodes.seconds.slice(0, nodes.count);
    this.firstChildren = new Int32Array(nodes.count);
    this.nextSiblings = new Int32Array(nodes.count);
    this.#link();
  }

  /**
   * @param {Stacks} stacks
   * @param {Paths} paths
   */
  #grow({ callers, frames }, { starts, steps }) {
    const { nodeOfStack } = this;
    let capacity = 1;
    for (let i = 1; i < frames.length; i++) capacity += starts[frames[i] + 1] - starts[frames[i]];
    const nodes = new PairIndex(capacity);
    nodes.add(-1, -1);
    for (let stack = 1; stack < frames.length; stack++) {
      let node = nodeOfStack[callers[stack]];
      for (let step = starts[frames[stack] + 1] - 1; step >= starts[frames[stack]]; step--) {
        if (nodes.seconds[node] !== steps[step]) node = nodes.add(node, steps[step]);
      }
      nodeOfStack[stack] = node;
    }
    return nodes;
  }

  #link() {
    const { parents, firstChildren, nextSiblings } = this;
    for (let node = this.count - 1; node > ROOT; node--) {
      nextSiblings[node] = firstChildren[parents[node]];
      firstChildren[parents[node]] = node;
    }
  }

  /** @param {Float64Array} amounts  by stack */
  weigh(amounts) {
    const { nodeOfStack } = this;
    const self = new Float64Array(this.count);
    for (let stack = 0; stack < amounts.length; stack++) self[nodeOfStack[stack]] += amounts[stack];
    return withTotals(self, this.parents);
  }

  /**
   * What a group costs through each caller and in each callee, as `report --callers` has it: under
   * recursion, the caller is that of the outermost call, and the callee that of the innermost.
   * @param {Costs} costs
   * @param {number} group
   */
  neighbours(costs, group) {
    const { parents, groups } = this;
    const callers = noCosts(this.grouping.count);
    const callees = noCosts(this.grouping.count);
    const outermost = new Int32Array(this.count);
    const called = new Int32Array(this.count); // the node just below the innermost call
    for (let node = 1; node < this.count; node++) {
      const parent = parents[node];
      const isIt = groups[node] === group;
      outermost[node] = outermost[parent] || (isIt ? node : ROOT);
      if (!outermost[node]) continue;
      if (!isIt) called[node] = called[parent] || node;
      const caller = parents[outermost[node]];
      if (caller) charge(callers, groups[caller], costs.self[node], isIt);
      if (!isIt) charge(callees, groups[called[node]], costs.self[node], called[node] === node);
    }
    return { callers, callees };
  }
}

/**
 * @param {Costs} costs
 * @param {number} group
 * @param {number} amount
 * @param {boolean} isOwn
 */
function charge(costs, group, amount, isOwn) {
  costs.total[group] += amount;
  if (isOwn) costs.self[group] += amount;
}
