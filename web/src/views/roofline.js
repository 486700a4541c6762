// Each hot loop and region under the machine's roofs, as `payoff roofline` has them.

/** @import { Document } from "#model/documents.js" */
/** @import { Column } from "#ui/table.js" */
/** @import { State } from "#ui/state.js" */
/** @import { Point, Roof } from "#views/roofline_chart.js" */
import { loadDocument } from "#model/documents.js";
import { commandToMeasure } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { table } from "#ui/table.js";
import { basis, choice, empty, notes } from "#ui/widgets.js";
import { pointLink, pointName, rooflineChart } from "#views/roofline_chart.js";

/** @typedef {Document & { basis: Record<string, string>, roofs: Roof[], points: Point[] }} Roofline */

/** @param {Roofline} roofline */
function pointTable({ points, basis: bases }) {
  /** @type {(title: string, value: (point: Point) => number | null, write?: typeof format.number) => Column<Point>} */
  const figure = (title, value, write = format.number) => ({
    title,
    kind: "figure",
    value,
    cell: (point) => write(value(point)),
  });
  /** @type {Column<Point>[]} */
  const columns = [
    { title: "No.", kind: "plain", value: (point) => points.indexOf(point) + 1 },
    {
      title: "Loop or region",
      kind: "name",
      value: pointName,
      cell: (point) =>
        h("a", { href: pointLink(point), title: pointName(point) }, pointName(point)),
    },
    { ...figure("Time", (point) => point.share, format.percent), basis: bases.time },
    {
      ...figure(
        "Flops a byte",
        (point) => point.intensity,
        (value) => (value === null ? "∞" : format.number(value)),
      ),
      basis: bases.flops,
    },
    figure("GFLOP/s", (point) => point.gflops),
    figure("Its roof", (point) => point.roof_gflops),
    { title: "Set by", kind: "plain", value: (point) => point.limit },
    figure("Threads", (point) => point.threads, format.count),
  ];
  return table("points", columns, points);
}

/** @param {State} state */
export async function rooflineView(state) {
  /** @type {Roofline} */
  const roofline = await loadDocument("roofline");
  const { roofs, points, failure, notes: warnings } = roofline;
  if (failure || !points.length) {
    const reason = "A point needs a loop that does floating-point arithmetic, timed in a snapshot.";
    return [empty("No roofline", failure ?? reason, commandToMeasure()), notes(warnings)];
  }
  // A point belongs under the roofs of as many cores as it had threads.
  const counts = [...new Set(points.map(({ threads }) => threads))];
  const cores = counts.find((count) => String(count) === state.cores) ?? counts[0];
  const texts = Object.fromEntries(counts.map((count) => [count, format.plural(count, "core")]));
  const toolbar = h(
    "div",
    "toolbar",
    counts.length > 1 && choice("cores", String(cores), texts),
    h("span", "faint", `Roofs for ${texts[cores]}`, basis(roofline.basis.roofs)),
    h("span", "faint", "Flops and bytes", basis(roofline.basis.flops)),
    h("span", "faint push", "A point's size is its share of the time; the dashes lead to its roof"),
  );
  const chart = rooflineChart(
    roofs.filter((roof) => roof.cores === cores),
    points,
    cores,
  );
  return h("section", "card", toolbar, chart, pointTable(roofline), notes(warnings));
}
