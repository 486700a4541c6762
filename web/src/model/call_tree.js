// The top-down tree of a run's functions. As in `payoff report`, one that calls itself directly is
// one node.

/** @import { Costs, Paths, Stacks } from "#model/stacks.js" */

/** The node above all stacks. It has no group, and also stands for no node in links. */
export const ROOT = 0;

/**
 * @param {Stacks} stacks
 * @param {Paths} paths
 */
function countSteps({ frames }, { starts }) {
  let count = 0;
  for (let i = 1; i < frames.length; i++) count += starts[frames[i] + 1] - starts[frames[i]];
  return count;
}

export class CallTree {
  /**
   * @param {Stacks} stacks
   * @param {Paths} paths
   */
  constructor(stacks, paths) {
    this.grouping = paths.grouping;
    this.nodeOfStack = new Int32Array(stacks.frames.length);
    const capacity = countSteps(stacks, paths) + 1;
    this.count = 1;
    this.parents = new Int32Array(capacity); // each is an earlier node
    this.groups = new Int32Array(capacity).fill(-1, ROOT, ROOT + 1);
    this.firstChildren = new Int32Array(capacity);
    this.nextSiblings = new Int32Array(capacity);
    this.#grow(stacks, paths);
  }

  /**
   * @param {Stacks} stacks
   * @param {Paths} paths
   */
  #grow({ callers, frames }, { starts, steps }) {
    const { nodeOfStack, groups } = this;
    for (let stack = 1; stack < frames.length; stack++) {
      let node = nodeOfStack[callers[stack]];
      for (let step = starts[frames[stack] + 1] - 1; step >= starts[frames[stack]]; step--) {
        if (groups[node] !== steps[step]) node = this.#child(node, steps[step]);
      }
      nodeOfStack[stack] = node;
    }
  }

  /**
   * Finds or adds a child, and puts it first. Most nodes have few, and those that were wanted last
   * are in the cache, so this beats a hash table by far.
   * @param {number} parent
   * @param {number} group
   */
  #child(parent, group) {
    const { groups, firstChildren, nextSiblings } = this;
    let before = ROOT;
    let child = firstChildren[parent];
    for (; child && groups[child] !== group; child = nextSiblings[child]) before = child;
    if (child && !before) return child;
    if (child) {
      nextSiblings[before] = nextSiblings[child];
    } else {
      child = this.count++;
      groups[child] = group;
      this.parents[child] = parent;
    }
    nextSiblings[child] = firstChildren[parent];
    return (firstChildren[parent] = child);
  }

  /**
   * What a group costs through each caller and in each callee, as `report --callers` has it: under
   * recursion, the caller is that of the outermost call, and the callee that of the innermost.
   * @param {Costs} costs
   * @param {number} group
   */
  neighbours({ self, total }, group) {
    const { parents, groups } = this;
    const callers = new Float64Array(this.grouping.count);
    const callees = new Float64Array(this.grouping.count);
    const called = new Int32Array(this.count); // the call itself, or the node just below it
    for (let node = 1; node < this.count; node++) {
      const above = called[parents[node]];
      if (groups[node] === group) {
        called[node] = node;
        if (!above && parents[node]) callers[groups[parents[node]]] += total[node];
      } else if (above) {
        called[node] = groups[above] === group ? node : above;
        callees[groups[called[node]]] += self[node];
      }
    }
    return { callers, callees };
  }
}
