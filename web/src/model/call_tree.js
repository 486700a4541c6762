// The top-down tree of a run's stacks. As in `payoff report`, a function that calls itself directly
// is one node, and under recursion a cost counts once for a row.

/** @import { Grouping } from "#model/grouping.js" */
import { PairIndex } from "#model/pair_index.js";

/**
 * @typedef {{ self: Float64Array, total: Float64Array }} Costs  by node, or by group
 * @typedef {{ starts: Int32Array, steps: number[] }} Paths  each frame's tuples, innermost first
 */

/** The node above all stacks. It has no group, and also stands for no node in links. */
export const ROOT = 0;

export class CallTree {
  /**
   * @param {Grouping} grouping
   * @param {Paths} paths
   * @param {number[]} callers  by stack: how many stacks back its caller is
   * @param {number[]} frames  by stack
   */
  constructor(grouping, paths, callers, frames) {
    this.grouping = grouping;
    this.nodeOfStack = new Int32Array(frames.length);
    const nodes = this.#grow(paths, callers, frames);
    this.count = nodes.count;
    this.parents = nodes.firsts.slice(0, nodes.count); // each is an earlier node
    this.groups = nodes.seconds.slice(0, nodes.count);
    this.firstChildren = new Int32Array(nodes.count);
    this.nextSiblings = new Int32Array(nodes.count);
    this.isOutermost = new Uint8Array(nodes.count); // no node above it has its group
    this.#link();
    this.#markOutermost();
  }

  /**
   * @param {Paths} paths
   * @param {number[]} callers
   * @param {number[]} frames
   */
  #grow({ starts, steps }, callers, frames) {
    const { nodeOfStack } = this;
    const { groupOf } = this.grouping;
    let capacity = 1;
    for (let i = 1; i < frames.length; i++) capacity += starts[frames[i] + 1] - starts[frames[i]];
    const nodes = new PairIndex(capacity);
    nodes.add(-1, -1);
    for (let stack = 1; stack < frames.length; stack++) {
      let node = nodeOfStack[stack - callers[stack]];
      for (let step = starts[frames[stack] + 1] - 1; step >= starts[frames[stack]]; step--) {
        const group = groupOf[steps[step]];
        if (nodes.seconds[node] !== group) node = nodes.add(node, group);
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

  // Depth first, without recursion: a stack may be thousands deep.
  #markOutermost() {
    const { parents, groups, firstChildren, nextSiblings, isOutermost } = this;
    const open = new Int32Array(this.grouping.count);
    let node = firstChildren[ROOT];
    while (node) {
      isOutermost[node] = open[groups[node]]++ === 0 ? 1 : 0;
      let next = firstChildren[node];
      for (; !next && node; node = parents[node]) {
        open[groups[node]]--;
        next = nextSiblings[node];
      }
      node = next;
    }
  }

  /**
   * @param {Float64Array} self  by node
   * @returns {Costs}
   */
  withTotals(self) {
    const { parents } = this;
    const total = self.slice();
    for (let node = this.count - 1; node > ROOT; node--) total[parents[node]] += total[node];
    return { self, total };
  }

  /** @returns {Costs} */
  #noGroupCosts() {
    const { count } = this.grouping;
    return { self: new Float64Array(count), total: new Float64Array(count) };
  }

  /**
   * Costs by group, from those by node.
   * @param {Costs} costs
   */
  flatten(costs) {
    const { groups, isOutermost } = this;
    const { self, total } = this.#noGroupCosts();
    for (let node = 1; node < this.count; node++) {
      self[groups[node]] += costs.self[node];
      if (isOutermost[node]) total[groups[node]] += costs.total[node];
    }
    return { self, total };
  }

  /**
   * The cost of the stacks that pass through any of some groups.
   * @param {Costs} costs
   * @param {(group: number) => boolean} isWanted
   */
  costThrough(costs, isWanted) {
    const { parents, groups } = this;
    const wanted = Array.from({ length: this.grouping.count }, (_, group) => isWanted(group));
    const isBelow = new Uint8Array(this.count);
    let sum = 0;
    for (let node = 1; node < this.count; node++) {
      if (!isBelow[parents[node]] && !wanted[groups[node]]) continue;
      isBelow[node] = 1;
      sum += costs.self[node];
    }
    return sum;
  }

  /**
   * What a group costs through each caller and in each callee, as `report --callers` has it: under
   * recursion, the caller is that of the outermost call, and the callee that of the innermost.
   * @param {Costs} costs
   * @param {number} group
   */
  neighbours(costs, group) {
    const { parents, groups } = this;
    const callers = this.#noGroupCosts();
    const callees = this.#noGroupCosts();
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
