// The frame around the views. Whenever the URL changes, the view that it names is drawn afresh.

/** @import { Content } from "#ui/dom.js" */
/** @import { State } from "#ui/state.js" */
import { summary } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { shortenNames } from "#ui/names.js";
import { replaceScreen, untilUndisturbed } from "#ui/screen.js";
import { change, linkTo, readState, upToDate } from "#ui/state.js";
import { empty } from "#ui/widgets.js";
import { callersView } from "#views/callers.js";
import { compareView } from "#views/compare.js";
import { dataView } from "#views/data.js";
import { findingsView } from "#views/findings.js";
import { flameView } from "#views/flame.js";
import { loopsView } from "#views/loops.js";
import { machineView } from "#views/machine.js";
import { rooflineView } from "#views/roofline.js";
import { sourceView } from "#views/source.js";
import { tablesView } from "#views/tables.js";
import { timelineView } from "#views/timeline.js";
import { whyView } from "#views/why.js";

/** @type {{ name: string, title: string, draw: (state: State) => Promise<Content> }[]} */
const VIEWS = [
  { name: "findings", title: "Findings", draw: findingsView },
  { name: "why", title: "Why", draw: whyView },
  { name: "flame", title: "Flame graph", draw: flameView },
  { name: "tables", title: "Tables", draw: tablesView },
  { name: "callers", title: "Callers", draw: callersView },
  { name: "timeline", title: "Timeline", draw: timelineView },
  { name: "source", title: "Source", draw: sourceView },
  { name: "loops", title: "Loops", draw: loopsView },
  { name: "roofline", title: "Roofline", draw: rooflineView },
  { name: "data", title: "Data", draw: dataView },
  { name: "compare", title: "Compare", draw: compareView },
  { name: "machine", title: "Machine", draw: machineView },
];

const PAUSE_BEFORE_PREPARING = 100; // milliseconds, in which the first view is painted

const PREPARED = [
  { view: "flame" },
  { view: "tables" },
  { view: "flame", direction: "up" },
  { view: "tables", by: "loop" },
  { view: "source" },
];

/** @param {State} state */
function viewOf(state) {
  return VIEWS.find(({ name }) => name === state.view) ?? VIEWS[0];
}

/** @param {State} state */
function themeButton({ theme }) {
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = isDark ? "light" : "dark";
  const attributes = { id: "theme", class: "button", "data-focus": "theme" };
  const button = h("button", attributes, format.title(other));
  button.addEventListener("click", () => change({ theme: other }));
  return button;
}

/** @param {State} state */
function masthead(state) {
  const { run, repeats } = summary;
  const facts = [
    run.note,
    run.files > 1 && `the sum of ${run.files} ${repeats > 1 ? "runs" : "ranks"}`,
    run.elapsed !== null &&
      `${format.seconds(run.elapsed)} ${run.collector === "simulator" ? "under the simulator" : "elapsed"}`,
    run.threads > 0 && format.plural(run.threads, "thread"),
    run.samples !== undefined && format.plural(run.samples, "sample"),
  ];
  const tabs = VIEWS.map(({ name, title }) => {
    const current = name === viewOf(state).name && "page";
    return h("a", { href: linkTo(name), "aria-current": current, "data-focus": name }, title);
  });
  const top = h(
    "div",
    "masthead",
    h("span", "brand", "payoff"),
    h("h1", { title: run.command }, run.command ?? run.program),
    h("span", "faint", facts.filter(Boolean).join(" · ")),
    themeButton(state),
  );
  return h("header", {}, top, h("nav", { "aria-label": "Views" }, tabs));
}

/** @param {State} state */
async function drawView(state) {
  try {
    return await viewOf(state).draw(state);
  } catch (error) {
    console.error(error);
    const remedy = "The file may have been cut short in copying. Copy it again, or write it again.";
    return empty("This view could not be drawn", `${error}. ${remedy}`, "payoff html");
  }
}

let latestDrawing = 0;
/** @type {State} */
let drawnState = {};

/** @returns {Promise<void>} */
async function draw() {
  const drawing = ++latestDrawing;
  const [state, hash] = [readState(), location.hash];
  document.body.ariaBusy = "true";
  const content = await drawView(state);
  await untilUndisturbed();
  if (drawing !== latestDrawing) return;
  if (hash !== location.hash) return draw(); // a search was typed meanwhile
  const view = viewOf(state);
  document.title = `${view.title} · ${summary.run.program ?? "run"} · payoff`;
  document.documentElement.dataset.theme = state.theme ?? "";
  const main = h("main", { id: view.name, tabindex: -1 }, content);
  shortenNames(main);
  replaceScreen(masthead(state), main);
  drawnState = state;
  document.body.ariaBusy = "false";
  document.body.dataset.shows = hash;
}

/** While the first view is being read, draws others unseen, so that their sums are ready. */
async function prepare() {
  await new Promise((resume) => setTimeout(resume, PAUSE_BEFORE_PREPARING));
  for (const { view, ...changes } of PREPARED) {
    await new Promise((resume) => setTimeout(resume));
    await drawView(readState(linkTo(view, changes)));
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (isTyping || event.ctrlKey || event.metaKey) return;
  const step = Number(event.key === "]") - Number(event.key === "[");
  const search = event.key === "/" && document.getElementById("search");
  if (step) {
    const position = VIEWS.indexOf(viewOf(readState())) + step;
    location.hash = linkTo(VIEWS[(position + VIEWS.length) % VIEWS.length].name);
  } else if (search) {
    event.preventDefault();
    search.focus();
  }
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  const link = target instanceof Element && target.closest("a[href]");
  if (link) link.setAttribute("href", upToDate(String(link.getAttribute("href")), drawnState));
}

addEventListener("click", onClick, true);
addEventListener("hashchange", draw);
addEventListener("keydown", onKey);
draw().then(prepare);
