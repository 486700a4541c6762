// How the run was made, and the machine that it was made on.

/** @import { Row } from "#model/documents.js" */
/** @import { Column } from "#ui/table.js" */
import { hasDocument, loadDocument } from "#model/documents.js";
import { commandToMeasure, summary } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { table } from "#ui/table.js";
import { barChart, basis, card, empty, facts, notes } from "#ui/widgets.js";

/**
 * @typedef {object} Processor
 * @property {string} name
 * @property {number} family
 * @property {number} model
 * @property {boolean} is_virtual
 * @property {string[]} extensions
 * @property {number | null} packages
 * @property {number | null} cores
 * @property {number | null} threads
 * @property {number | null} numa_nodes
 * @property {number | null} memory
 *
 * @typedef {{ processor: Processor, caches: Row[], ceilings: Row[] }} Machine
 */

/** @param {typeof summary} summary */
function runCard({ run, started, kernel, version, notes: warnings }) {
  const date = started === null ? null : new Date(started * 1000).toISOString();
  const cpu = `${format.seconds(run.user_time)} user, ${format.seconds(run.system_time)} system`;
  const list = facts([
    ["Command", h("code", {}, run.command ?? format.UNKNOWN)],
    ["Note", run.note],
    ["Started", date && `${date.slice(0, 10)} ${date.slice(11, 19)} UTC`],
    ["Elapsed", [format.seconds(run.elapsed), run.elapsed !== null && basis("measured")]],
    ["CPU time", run.user_time !== null && [cpu, basis("measured")]],
    ["Exit status", run.status ?? format.UNKNOWN],
    [
      "Tasks",
      run.threads > 0 &&
        `${format.plural(run.processes, "process", "processes")}, ${format.plural(run.threads, "thread")}`,
    ],
    ["Collector", run.rate ? `${run.collector}, at ${format.count(run.rate)} Hz` : run.collector],
    [
      "Samples",
      run.samples !== undefined &&
        `${format.count(run.samples)}, and ${format.count(run.lost)} lost`,
    ],
    ["Kernel", kernel],
    ["Recorded by", version && `payoff ${version}`],
  ]);
  return card("The run", list, notes(warnings));
}

/** @param {Machine} machine */
function processorCard({ processor, caches }) {
  const { name, family, model, cores, threads, packages, numa_nodes: nodes } = processor;
  /** @type {[string, string][]} */
  const cacheFacts = caches.map(({ level, size, ways, line, instances }) => [
    String(level),
    `${instances ?? format.UNKNOWN} × ${format.bytes(Number(size))}, ${ways ?? format.UNKNOWN} ways, ${line ?? format.UNKNOWN}-byte lines`,
  ]);
  const list = facts([
    ["Processor", `${name}${processor.is_virtual ? " (virtual)" : ""}`],
    ["Family, model", `${family}, ${model}`],
    ["Cores, threads", `${format.count(cores)}, ${format.count(threads)}`],
    ["Packages, nodes", `${format.count(packages)}, ${format.count(nodes)}`],
    ["Extensions", processor.extensions.join(" ")],
    ...cacheFacts,
    ["Memory", format.bytes(processor.memory)],
  ]);
  return card("The machine", list);
}

/**
 * The best ceiling of one kind at each level of the memory.
 * @param {Row[]} ceilings
 * @param {string} heading
 * @param {(ceiling: Row) => boolean} isWanted
 */
function levelsCard(ceilings, heading, isWanted) {
  const levels = Map.groupBy(ceilings.filter(isWanted), ({ level }) => level);
  const bars = [...levels].map(([level, rows]) => {
    const best = rows.reduce((a, b) => (Number(b.value) > Number(a.value) ? b : a));
    const text = `${best.quality === "noisy" ? "~" : ""}${format.number(Number(best.value))} ${best.unit}`;
    return { label: level, value: Number(best.value), text };
  });
  return bars.length > 0 && card([heading, basis("measured")], barChart(bars));
}

/** @param {Row[]} ceilings */
function ceilingsCard(ceilings) {
  /** @type {Column<Row>[]} */
  const keys = [
    "quantity",
    "kernel",
    "level",
    "cores",
    "streams",
    "vector_bytes",
    "element_bytes",
    "misalignment",
  ]
    .filter((key) => ceilings.some((row) => row[key]))
    .map((key) => ({ title: format.title(key), value: (row) => row[key] ?? "" }));
  /** @type {Column<Row>} */
  const value = {
    title: "Value",
    kind: "figure",
    basis: "measured",
    value: (row) => row.value,
    cell: (row) => `${format.number(Number(row.value))} ${row.unit}`,
  };
  /** @type {Column<Row>} */
  const quality = { title: "Quality", value: (row) => row.quality };
  return card("All ceilings", table("ceilings", [...keys, value, quality], ceilings));
}

export async function machineView() {
  /** @type {Machine | null} */
  const machine = hasDocument("machine") ? await loadDocument("machine") : null;
  const unknown = card("The machine", facts([["Processor", summary.processor ?? format.UNKNOWN]]));
  const top = h("div", "halves", runCard(summary), machine ? processorCard(machine) : unknown);
  if (!machine?.ceilings.length) {
    const reason = "This run holds no measurements of its machine.";
    return [top, empty("No ceilings", reason, commandToMeasure())];
  }
  const { ceilings } = machine;
  const charts = [
    levelsCard(
      ceilings,
      "Load bandwidth of one core",
      (row) => row.kernel === "load" && row.cores === 1 && row.quantity === "bandwidth",
    ),
    levelsCard(ceilings, "Latency", (row) => row.quantity === "latency"),
  ];
  return [top, h("div", "halves", charts), ceilingsCard(ceilings)];
}
