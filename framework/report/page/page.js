// Lays out the page from the data that report.cpp puts in it.

const COLORS = ["#2f6fde", "#e0701a", "#1a9e6c", "#cf3f6b", "#8a5cd6", "#1699b3", "#a08a12", "#7d8597"];
const OPEN_SECTIONS = ["Training", "Evaluation", "Logged"];
const FIRST_PLOTS = ["Loss", "Learning rate"];

const controls = document.getElementById("controls");
const canPlot = "Plotly" in window;

// Only plots near the window are drawn, which keeps hundreds of monitored layers from slowing it.
const plots = new Map();
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) plots.get(target).isNear = isIntersecting;
  drawStalePlots();
}, { rootMargin: "600px" });

function drawStalePlots() {
  const { axis, log, marks, smoothing } = controls.elements;
  for (const [target, plot] of plots) {
    if (!plot.isNear || plot.isDrawn) continue;
    plot.isDrawn = true;
    drawPlot(target, plot.curves.filter(({ run }) => !run.hidden), {
      axis: axis.value, log: log.checked, marks: marks.checked,
      smoothing: plot.isNoisy ? Number(smoothing.value) : 0,
    });
  }
}

let pendingFrame = 0;
function redrawPlots() {
  controls.elements.weight.value = Number(controls.elements.smoothing.value).toFixed(2);
  for (const plot of plots.values()) plot.isDrawn = false;
  cancelAnimationFrame(pendingFrame);
  pendingFrame = requestAnimationFrame(drawStalePlots);
}

const plotSections = new Map();
function plotSection(name, runs) {
  const { whole, figures } = kept(plotSections, name, () => ({
    whole: section(name, OPEN_SECTIONS.includes(name), element("div", { className: "plots" })),
    figures: new Map(),
  }));
  const own = runs.map((run) => [run, new Map(Object.entries(run.sections[name] ?? {}))]);
  const titles = sorted(own.flatMap(([, curves]) => [...curves.keys()]), FIRST_PLOTS);
  setChildren(whole.lastChild, titles.map((title) => {
    const figure = kept(figures, title, () => {
      const target = element("div", { className: "plot", role: "img", ariaLabel: title });
      plots.set(target, { isNoisy: !name.startsWith("Evaluation") && title !== "Learning rate" });
      observer.observe(target);
      return element("figure", {}, element("figcaption", {}, title), target);
    });
    plots.get(figure.lastChild).curves =
      own.map(([run, curves]) => ({ run, series: curves.get(title) })).filter(({ series }) => series);
    return figure;
  }));
  return whole;
}

// The table of runs has them too, but cuts long values short.
const differencesTable = element("table", { id: "differences" });
const differencesSection = section("Differences between the recipes", false, scrolling(differencesTable));
function showDifferences(runs, differences) {
  const rows = Object.entries(differences).map(([key, values]) =>
    row("td", [key, ...values.map((value) => value ?? "not set")]));
  differencesTable.replaceChildren(row("th", ["Key", ...runs.map(runLabel)]), ...rows);
  differencesSection.hidden = rows.length === 0;
}

// By name, so that a run keeps its colour, and stays hidden, when newer data comes.
const knownRuns = new Map();
function knownRun(data) {
  const i = knownRuns.size;
  const color = COLORS[i] ?? `hsl(${Math.round(i * 137.5) % 360}, 55%, 52%)`;
  return Object.assign(kept(knownRuns, data.name, () => ({ color })), data);
}

function show({ runs: given, differences }) {
  // The marks of many runs would crowd the plots.
  if (knownRuns.size === 0) controls.elements.marks.checked = given.length <= 4;
  const runs = given.map(knownRun);
  const isListed = runs.length > 0 && runs.length <= 3;
  document.title = `${isListed ? runs.map((run) => run.name).join(", ") : `${runs.length} runs`} – Tactus report`;
  controls.querySelector("[value=token]").disabled = runs.every((run) => run.last.token === 0);
  document.getElementById("no-runs").hidden = runs.length > 0;
  document.getElementById("runs").hidden = runs.length === 0;

  const names = canPlot ? sorted(runs.flatMap((run) => Object.keys(run.sections)), OPEN_SECTIONS) : [];
  const sections = (areOpen) =>
    names.filter((name) => OPEN_SECTIONS.includes(name) === areOpen).map((name) => plotSection(name, runs));
  setChildren(document.getElementById("sections"),
              [...sections(true), attachmentsSection, ...sections(false), differencesSection]);
  showAttachments(runs);
  showDifferences(runs, differences);
  showRunsTable(runs, differences, () => {
    redrawPlots();
    showAttachments(runs);
  });
  redrawPlots();
}

controls.hidden = !canPlot;
document.getElementById("no-plots").hidden = canPlot;
controls.oninput = matchMedia("(prefers-color-scheme: dark)").onchange = redrawPlots;
