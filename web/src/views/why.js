// Where the cycles go, as `payoff why` has it: a bar for each function, whose parts lead to the
// lines that lose the time.

/** @import { Document } from "#model/documents.js" */
import { loadDocument } from "#model/documents.js";
import { commandToMeasure } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { functionLink, sourceLink } from "#ui/links.js";
import { bar, basis, card, empty, legend, notes } from "#ui/widgets.js";

/**
 * @typedef {"memory" | "branches" | "fetch" | "core"} Part
 * @typedef {Record<Part, number>} Split
 * @typedef {{ file: string | null, line: number | null, address: string }} Place
 * @typedef {Place & { kind: string, source: string | null, data: string | null, share: number }} Site
 * @typedef {Place & { speedup: number | null, is_bound: boolean }} Gain
 *
 * @typedef {object} Code
 * @property {string} function
 * @property {string} full_name
 * @property {string | null} module
 * @property {number} share
 * @property {string | null} basis
 * @property {string | null} problem
 * @property {Split | null} split
 * @property {boolean} is_apportioned
 * @property {number | null} instructions_per_cycle
 * @property {string | null} core_limit
 * @property {Site[]} sites
 * @property {Gain | null} prefetch
 * @property {Gain | null} l2
 *
 * @typedef {object} WhyMembers
 * @property {number | null} covered
 * @property {string | null} basis
 * @property {string | null} problem
 * @property {Split | null} split
 * @property {{ share: number, problem: string, function: string }[]} unmeasured
 * @property {Code[]} functions
 */

/** @type {{ part: Part, meaning: string, kind?: string }[]} */
const PARTS = [
  { part: "memory", meaning: "Waiting for data", kind: "memory" },
  { part: "branches", meaning: "Mispredicted branches", kind: "branch" },
  { part: "fetch", meaning: "Fetching code" },
  { part: "core", meaning: "The core's own work" },
];

const LEAST_SHARE = 0.01;
const LEAST_LABELLED = 0.12;
const MOST_SITES = 5;

/**
 * @param {Code} code
 * @param {Place} [place]
 */
function linkInto(code, place) {
  return sourceLink({ function: code.full_name, module: code.module, ...place });
}

/**
 * In a function's bar, each part leads to its costliest site.
 * @param {Split} split
 * @param {Code} [code]
 */
function splitBar(split, code) {
  const parts = PARTS.filter(({ part }) => split[part] >= LEAST_SHARE / 2);
  const segments = parts.map(({ part, meaning, kind }) => {
    const site = code?.sites.find((other) => other.kind === kind);
    const attributes = {
      class: `part ${part}`,
      style: `width: ${css(split[part])}`,
      title: `${meaning}: ${format.percent(split[part])}`,
      href: code && linkInto(code, site),
    };
    const label = `${part} ${Math.round(100 * split[part])}%`;
    return h(code ? "a" : "span", attributes, split[part] >= LEAST_LABELLED && label);
  });
  return h("div", "split", segments);
}

/** @param {Place} place */
function placeName({ file, line, address }) {
  return file ? format.place(file, line) : address;
}

/**
 * @param {Code} code
 * @param {Site} site
 */
function siteRow(code, site) {
  return h(
    "li",
    {},
    h("span", {}, format.percent(site.share)),
    bar(site.share),
    h("a", { class: "cut", href: linkInto(code, site) }, placeName(site)),
    h("span", "cut", site.kind, site.data && `: ${site.data}`),
    h("code", "cut faint", site.source?.trim()),
  );
}

/**
 * @param {string} change
 * @param {Gain | null} gain
 */
function gainSentence(change, gain) {
  if (!gain || !(Number(gain.speedup) > 1)) return null;
  const figure = `${gain.is_bound ? "at most " : ""}${format.times(gain.speedup)}`;
  return h("p", {}, `${change} at ${placeName(gain)} gains ${figure}`, basis("measured"));
}

/** @param {Code} code */
function functionCard(code) {
  const facts = [
    `${format.percent(code.share)} of user time`,
    code.instructions_per_cycle !== null &&
      `${code.instructions_per_cycle.toFixed(2)} instructions a cycle`,
    code.core_limit && `the core's limit is ${code.core_limit}`,
    code.is_apportioned && "timed with other code, and apportioned",
  ];
  const heading = [
    h("span", "code", functionLink(code.full_name, linkInto(code))),
    basis(code.basis),
  ];
  const sites = code.sites.filter(({ share }) => share >= LEAST_SHARE).slice(0, MOST_SITES);
  return card(
    heading,
    h("p", "faint", facts.filter(Boolean).join(" · ")),
    code.split && splitBar(code.split, code),
    code.problem && h("p", {}, `${code.split ? "Simulated" : "Unknown"}, because ${code.problem}.`),
    sites.length > 0 &&
      h(
        "ol",
        "sites",
        sites.map((site) => siteRow(code, site)),
      ),
    gainSentence("A perfect prefetch", code.prefetch),
    gainSentence("Keeping in L2 the data of the loop", code.l2),
  );
}

export async function whyView() {
  /** @type {Document & WhyMembers} */
  const why = await loadDocument("why");
  if (!why.split) {
    const reason = why.failure ?? `That is because ${why.problem ?? "nothing was counted"}.`;
    return empty("Where the cycles go is unknown", reason, commandToMeasure());
  }
  const gaps = why.unmeasured
    .filter(({ share }) => share >= LEAST_SHARE)
    .map(({ share, problem }) => `Not measured: ${format.percent(share)}, because ${problem}.`);
  const scope = why.covered ? `In ${format.percent(why.covered)} of user time` : why.problem;
  const program = card(
    ["The program", basis(why.basis)],
    h("p", "faint", format.title(scope ?? "")),
    splitBar(why.split),
    legend(PARTS.map(({ part, meaning }) => [`part ${part}`, meaning])),
    notes(gaps),
  );
  return [program, why.functions.filter(({ share }) => share >= LEAST_SHARE).map(functionCard)];
}
