// The frame around the views. Whenever the URL changes, the view that it names is drawn afresh.

/** @import { Summary } from "#model/documents.js" */
/** @import { Content } from "#ui/dom.js" */
/** @import { State } from "#ui/state.js" */
import { loadDocument } from "#model/documents.js";
import { loadProfile } from "#model/profile.js";
import { h } from "#ui/dom.js";
import { selectionOf } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { change, linkTo, readState } from "#ui/state.js";
import { hideTooltip } from "#ui/tooltip.js";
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

const PAUSE_BEFORE_PREPARING = 100; // milliseconds, in which that view is painted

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

/**
 * @param {Summary} summary
 * @param {State} state
 */
function masthead({ run }, state) {
  const facts = [
    run.note,
    run.files > 1 && `the sum of ${run.files} runs`,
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

/**
 * Replaces the body, and gives the focus to the new counterpart of what had it.
 * @param {HTMLElement} header
 * @param {HTMLElement} main
 */
function replaceBody(header, main) {
  const key = document.activeElement?.closest("[data-focus]")?.getAttribute("data-focus");
  const isNewView = document.querySelector("main")?.id !== main.id;
  hideTooltip();
  document.body.replaceChildren(header, main);
  const counterparts = document.querySelectorAll(`[data-focus="${CSS.escape(key ?? "")}"]`);
  const focus = /** @type {HTMLElement} */ (counterparts[counterparts.length - 1] ?? main);
  focus.focus({ preventScroll: true });
  if (focus instanceof HTMLInputElement && focus.type === "number") focus.select();
  if (isNewView) scrollTo(0, 0);
  // In a pane that scrolls, bring what is chosen to the middle.
  for (const chosen of main.querySelectorAll("[data-reveal]")) {
    const pane = /** @type {HTMLElement} */ (chosen.closest(".scrolls"));
    const offset = chosen.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    pane.scrollTop += offset - pane.clientHeight / 2;
  }
}

let latestDrawing = 0;

async function draw() {
  const drawing = ++latestDrawing;
  const [state, hash] = [readState(), location.hash];
  document.body.ariaBusy = "true";
  /** @type {Summary} */
  const summary = await loadDocument("summary");
  const content = await drawView(state);
  if (drawing !== latestDrawing) return;
  const view = viewOf(state);
  document.title = `${view.title} · ${summary.run.program ?? "run"} · payoff`;
  document.documentElement.dataset.theme = state.theme ?? "";
  replaceBody(masthead(summary, state), h("main", { id: view.name, tabindex: -1 }, content));
  document.body.ariaBusy = "false";
  document.body.dataset.shows = hash;
}

/** While the first view is being read, does what the others would make the reader wait for. */
async function prepare() {
  await new Promise((resume) => setTimeout(resume, PAUSE_BEFORE_PREPARING));
  const profile = await loadProfile();
  const selection = selectionOf(profile, readState());
  const slices = profile.select(selection);
  profile.weigh(profile.tree("function"), slices, selection.metric);
  profile.flatten(["module"], slices, selection.metric);
  profile.flatten(["function", "module"], slices, selection.metric);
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

addEventListener("hashchange", draw);
addEventListener("keydown", onKey);
draw().then(prepare);
