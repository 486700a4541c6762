// What `payoff try` made, checked and timed: the winners, and then every candidate.

/** @import { Document } from "#model/documents.js" */
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { basis, card } from "#ui/widgets.js";

/**
 * @typedef {object} Try
 * @property {string} remedy
 * @property {string} verdict
 * @property {number | null} speedup
 * @property {[number, number] | null} speedup_range
 * @property {number} runs
 * @property {string} output
 * @property {string[]} assumes
 * @property {string | null} problem
 * @property {string | null} same_code_as
 * @property {string | null} how
 */

/** @type {Record<string, string>} */
const OUTPUTS = { same: "same output", close: "nearly the same numbers" };

/** @param {Try} attempt */
function rangeOf({ speedup_range: range, runs }) {
  return range && runs ? `${format.times(range[0])} to ${format.times(range[1])}` : "";
}

/** @param {Try} attempt */
function winner(attempt) {
  const [action, ...details] = (attempt.how ?? "").split("\n");
  const output = OUTPUTS[attempt.output] ?? "output not checked";
  return h(
    "div",
    "winner",
    h(
      "p",
      {},
      h("strong", {}, `${format.times(attempt.speedup)} faster`),
      basis("tried"),
      ` ${rangeOf(attempt)}, ${output}: ${action}`,
    ),
    attempt.assumes.length > 0 && h("p", {}, `It assumes: ${attempt.assumes.join("; ")}.`),
    details.map((line) => h("p", "faint", line)),
  );
}

/** @param {Try} attempt */
function row(attempt) {
  const twin = attempt.same_code_as && `same code as ${attempt.same_code_as}`;
  const remark = attempt.problem ?? twin ?? attempt.assumes.join("; ");
  const gains = attempt.verdict === "faster" && attempt.output !== "differs";
  return h(
    "tr",
    gains ? "" : "faint",
    [format.times(attempt.speedup), rangeOf(attempt), attempt.verdict, attempt.output].map((text) =>
      h("td", {}, text),
    ),
    h("td", "remedy", attempt.remedy, remark && h("span", "faint", ` (${remark})`)),
  );
}

/**
 * Nothing, for a run in which nothing was tried.
 * @param {Document & { tries?: Try[], best?: Try | null, best_portable?: Try | null }} advice
 */
export function triesCard({ tries, best, best_portable: portable }) {
  if (!tries?.length) return null;
  const titles = ["Speed", "Range", "Verdict", "Output", "Remedy"];
  const heading = titles.map((title) => h("th", { scope: "col" }, title));
  return card(
    "Tried",
    portable && winner(portable),
    best && best.remedy !== portable?.remedy && winner(best),
    !best && h("p", {}, "Nothing was shown to be faster with the same output."),
    h(
      "details",
      { class: "tries", open: !best },
      h("summary", {}, `All that was tried (${tries.length})`),
      h("table", {}, h("thead", {}, h("tr", {}, heading)), h("tbody", {}, tries.map(row))),
    ),
  );
}
