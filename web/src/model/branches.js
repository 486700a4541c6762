// Trees as a flame graph wants them: a branch is worked out only when it is wide enough to draw.

/** @import { CallTree } from "#model/call_tree.js" */
/** @import { Costs } from "#model/stacks.js" */
import { ROOT } from "#model/call_tree.js";

/**
 * @typedef {object} Branch
 * @property {string} id  among its siblings; the same under any filter
 * @property {string} name
 * @property {string | null} module  null if it stands for no code
 * @property {boolean} [isOwn]  the user's code
 * @property {number} amount
 * @property {number | null} self  where that means something
 * @property {(least: number) => Branch[]} children  those that cost at least so much
 * @property {{ before: number, after: number }} [compared]
 */

/**
 * @param {CallTree} tree
 * @param {number} group  -1 for the root
 */
function identify({ grouping }, group) {
  if (group < 0) return { id: "", name: "all", module: null };
  const name = String(grouping.value(group, grouping.keys[0]) ?? "[unknown]");
  const module = String(grouping.value(group, "module") ?? "");
  return { id: String(group), name, module, isOwn: Boolean(grouping.value(group, "own")) };
}

/**
 * @param {CallTree} tree
 * @param {Costs} costs
 * @returns {Branch}
 */
export function topDown(tree, costs, node = ROOT) {
  /** @param {number} least */
  function children(least) {
    const found = [];
    for (let child = tree.firstChildren[node]; child; child = tree.nextSiblings[child]) {
      const amount = costs.total[child];
      if (amount > 0 && amount >= least) found.push(topDown(tree, costs, child));
    }
    return found;
  }
  const self = node === ROOT ? null : costs.self[node];
  return { ...identify(tree, tree.groups[node]), amount: costs.total[node], self, children };
}

/**
 * @typedef {object} Climbers  Costs on their way from where they arose to the root.
 * @property {Int32Array} nodes  which each is at next
 * @property {Float64Array} amounts
 */

/**
 * Sums and counts by group. They are shared, being too large to clear for each branch.
 * @typedef {{ amounts: Float64Array, counts: Int32Array }} Scratch
 */

/**
 * Divides the climbers by the group that they are at, and moves each up.
 * @param {CallTree} tree
 * @param {Climbers} climbers
 * @param {Scratch} scratch
 * @param {number} least
 * @returns {Branch[]}
 */
function climb(tree, { nodes, amounts }, scratch, least) {
  const { groups, parents } = tree;
  const met = [];
  for (let i = 0; i < nodes.length; i++) {
    if (nodes[i] === ROOT) continue;
    if (!scratch.counts[groups[nodes[i]]]++) met.push(groups[nodes[i]]);
    scratch.amounts[groups[nodes[i]]] += amounts[i];
  }
  /** @type {Map<number, Climbers>} */
  const parties = new Map();
  const branches = [];
  for (const group of met) {
    const [amount, count] = [scratch.amounts[group], scratch.counts[group]];
    scratch.amounts[group] = 0;
    if (amount < least) {
      scratch.counts[group] = 0;
      continue;
    }
    const party = { nodes: new Int32Array(count), amounts: new Float64Array(count) };
    parties.set(group, party);
    const children = callersOf(tree, party, scratch);
    branches.push({ ...identify(tree, group), amount, self: null, children });
  }
  // This counts each party down to 0, which leaves the scratch clear.
  for (let i = 0; i < nodes.length; i++) {
    const group = groups[nodes[i]];
    if (nodes[i] === ROOT || !scratch.counts[group]) continue;
    const party = /** @type {Climbers} */ (parties.get(group));
    const place = --scratch.counts[group];
    party.nodes[place] = parents[nodes[i]];
    party.amounts[place] = amounts[i];
  }
  return branches;
}

/**
 * Gives a branch's `children`, which climbs again only to find narrower ones than it has.
 * @param {CallTree} tree
 * @param {Climbers} climbers
 * @param {Scratch} scratch
 * @returns {Branch["children"]}
 */
function callersOf(tree, climbers, scratch) {
  let known = { least: Infinity, branches: /** @type {Branch[]} */ ([]) };
  return (least) => {
    if (least < known.least) known = { least, branches: climb(tree, climbers, scratch, least) };
    return known.branches.filter(({ amount }) => amount >= least);
  };
}

/**
 * Each function with a cost of its own, and under it the callers through which that arose.
 * @param {CallTree} tree
 * @param {Costs} costs
 * @returns {Branch}
 */
export function bottomUp(tree, costs) {
  const nodes = new Int32Array(tree.count);
  const amounts = new Float64Array(tree.count);
  let count = 0;
  for (let node = 1; node < tree.count; node++) {
    if (!costs.self[node]) continue;
    nodes[count] = node;
    amounts[count++] = costs.self[node];
  }
  const groupCount = tree.grouping.count;
  const scratch = { amounts: new Float64Array(groupCount), counts: new Int32Array(groupCount) };
  const climbers = { nodes: nodes.subarray(0, count), amounts };
  return {
    ...identify(tree, -1),
    amount: costs.total[ROOT],
    self: null,
    children: callersOf(tree, climbers, scratch),
  };
}

/**
 * The branches of `shown`, each with its amount in two runs. They are matched by name.
 * @param {Branch} shown
 * @param {Branch[]} others  the same calls in the other run; modules may have been renamed
 * @param {(shown: number, other: number) => { before: number, after: number }} pair
 * @returns {Branch}
 */
export function compareBranches(shown, others, pair) {
  /** @param {number} least */
  function children(least) {
    const mine = shown.children(least);
    const theirs = mine.length ? others.flatMap((other) => other.children(0)) : [];
    const byName = Map.groupBy(theirs, (branch) => branch.name);
    return mine.map((child) => compareBranches(child, byName.get(child.name) ?? [], pair));
  }
  const amount = others.reduce((sum, other) => sum + other.amount, 0);
  return { ...shown, compared: pair(shown.amount, amount), children };
}
