// Lays out the page from the data that report.cpp puts in it.

const COLORS = ["#2f6fde", "#e0701a", "#1a9e6c", "#cf3f6b", "#8a5cd6", "#1699b3", "#a08a12", "#7d8597"];
const OPEN_SECTIONS = ["Training", "Evaluation", "Logged"];
const FIRST_PLOTS = ["Loss", "Learning rate"];

const { runs, differences } = JSON.parse(document.getElementById("data").textContent);
const controls = document.getElementById("controls");
const redraws = [];
const redrawAll = () => redraws.forEach((redraw) => redraw());

// `first` in their order, then the other names with their numbers in order.
function sorted(names, first) {
  const rank = (name) => (first.includes(name) ? first.indexOf(name) : first.length);
  return [...new Set(names)].sort((a, b) =>
    rank(a) - rank(b) || a.localeCompare(b, "en", { numeric: true }));
}

function row(tag, cells) {
  return element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
}

function runRow(run) {
  const box = element("input", { type: "checkbox", checked: true });
  box.onchange = () => {
    run.hidden = !box.checked;
    redrawAll();
  };
  const count = (number) => number.toLocaleString("en");
  const restarts = run.marks.filter((mark) => mark.kind !== "save").length;
  return row("td", [element("label", {}, box, " ", swatch(run), run.name),
                    run.length?.replaceAll('"', "") ?? "", count(run.last.batch),
                    count(run.last.token), timeText(run.last.seconds), count(restarts),
                    count(run.skipped)]);
}

function addSection(name) {
  const curvesOf = (run) => new Map(Object.entries(run.sections[name] ?? {}));
  const titles = sorted(runs.flatMap((run) => [...curvesOf(run).keys()]), FIRST_PLOTS);
  const figures = titles.map(() => element("figure"));
  const section = element("details", { open: OPEN_SECTIONS.includes(name) },
                          element("summary", {}, name),
                          element("div", { className: "plots" }, ...figures));
  // A closed section is not drawn, which keeps hundreds of monitored layers from slowing the page.
  const redraw = () => {
    if (!section.open) return;
    const { axis, log, marks } = controls.elements;
    const view = { axis: axis.value, log: log.checked, marks: marks.checked };
    const shown = runs.filter((run) => !run.hidden).map((run) => [run, curvesOf(run)]);
    titles.forEach((title, i) => {
      const curves = shown.map(([run, own]) => ({ run, series: own.get(title) }));
      drawPlot(figures[i], title, curves.filter(({ series }) => series), view);
    });
  };
  section.ontoggle = redraw;
  redraws.push(redraw);
  document.getElementById("sections").append(section);
}

function showDifferences() {
  const section = document.getElementById("differences");
  const rows = Object.entries(differences).map(([key, values]) =>
    row("td", [key, ...values.map((value) => value ?? "not set")]));
  const head = row("th", ["Key", ...runs.map((run) => element("span", {}, swatch(run), run.name))]);
  section.hidden = runs.length < 2;
  section.append(rows.length === 0 ? "There are none."
    : element("div", { className: "scrolls" }, element("table", {}, head, ...rows)));
}

runs.forEach((run, i) => (run.color = COLORS[i] ?? `hsl(${(i * 137.5) % 360} 55% 52%)`));
document.title = `${runs.map((run) => run.name).join(", ")} – Tactus report`;
document.getElementById("runs").append(
  row("th", ["Run", "Planned", "Batches", "Tokens", "Time", "Restarts", "Steps without a loss"]),
  ...runs.map(runRow));
controls.querySelector("[value=token]").disabled = runs.every((run) => run.last.token === 0);
sorted(runs.flatMap((run) => Object.keys(run.sections)), OPEN_SECTIONS).forEach(addSection);
showDifferences();
controls.onchange = window.onresize = redrawAll;
redrawAll();
