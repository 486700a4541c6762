// How the run was made, and how the page was asked for.

/** @import { Document, Overview } from "#model/documents.js" */
import { loadDocument } from "#model/documents.js";

/**
 * @typedef {object} SummaryMembers
 * @property {Overview} run
 * @property {number} repeats  1 for the ranks of one job
 * @property {boolean} is_measured  `payoff run` went on to measure it, once it had ended
 * @property {string | null} processor
 * @property {string | null} kernel
 * @property {string | null} version
 * @property {number | null} started  seconds since 1970
 * @property {{ own: boolean, globs: string[] }} hiding  the options --own and --hide
 */

/** @type {Document & SummaryMembers} */
export const summary = await loadDocument("summary");

const isSampled = ["perf", "ptrace"].includes(summary.run.collector ?? "");

/** The command that would sample the program, or null if that is what was done. */
export function commandToSample() {
  if (!isSampled) return "payoff ./program";
  return summary.run.samples ? null : "payoff run -F 10000 ./program";
}

/** Likewise, for what is measured after the program has ended. */
export function commandToMeasure() {
  return summary.is_measured ? commandToSample() : "payoff ./program";
}

/**
 * Whether some code is charged to its callers: that of --own and --hide, or else all but the user's.
 * @param {{ code?: string }} state
 */
export function isHiding({ code }) {
  const { own, globs } = summary.hiding;
  return code === "some" || (code !== "all" && (own || globs.length > 0));
}

/**
 * A document that groups costs by code is in the page twice. This names the one that is wanted.
 * @param {string} name
 * @param {{ code?: string }} state
 */
export function shown(name, state) {
  return isHiding(state) ? `hidden-${name}` : name;
}
