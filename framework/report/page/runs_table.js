// The table of runs. A column has a `title`, and for each run a `value` to sort by and its `text`.

const MOST_LEADING_KEYS = 5;

const metricTitle = ({ evaluator, metric }) => (evaluator ? `${evaluator}: ${metric}` : metric);

// The metric that a saver keeps the best checkpoint by, or else a held-out loss.
function leadingMetric(runs) {
  const { metric, evaluator } = runs.find((run) => run.best_metric)?.best_metric ?? { metric: "loss" };
  const leading = runs.flatMap((run) => run.scores).find((score) =>
    score.metric === metric && (!evaluator || score.evaluator === evaluator));
  return leading ? metricTitle(leading) : "train_loss";
}

function metricColumns(runs) {
  const scores = new Map(runs.map((run) =>
    [run, new Map(run.scores.map((score) => [metricTitle(score), score]))]));
  const all = new Map([...scores.values()].flatMap((own) => [...own]));
  return sorted(all.keys(), [leadingMetric(runs)]).flatMap((group) =>
    ["best", "last"].map((title) => {
      const reading = (run) => scores.get(run).get(group)?.[title];
      const shown = ({ value, standard_error: error }) =>
        (value === null ? "NaN" : scoreText(value) + (error === undefined ? "" : ` ± ${scoreText(error)}`));
      return {
        group, title, isScore: true,
        isDetail: all.get(group).metric.includes("/"),
        descends: !all.get(group).lower_is_better,
        value: (run) => reading(run)?.value ?? null,
        text: (run) => (reading(run) ? shown(reading(run)) : ""),
        hint: (run) => (reading(run) ? `at batch ${countText(reading(run).batch)}` : ""),
      };
    }));
}

function keyColumns(runs, differences) {
  return Object.entries(differences).map(([title, values]) => {
    const text = (run) => values[runs.indexOf(run)];
    const areNumbers = values.every((value) => value === null || !Number.isNaN(Number(value)));
    return {
      group: "Recipe", title, isKey: true,
      value: (run) => (areNumbers && text(run) !== null ? Number(text(run)) : text(run)),
      text: (run) => text(run) ?? "not set",
    };
  });
}

function progressColumns() {
  const column = (title, value, format = countText) =>
    ({ group: "Progress", title, value, text: (run) => format(value(run)) });
  return [
    column("planned", (run) => run.length, String),
    column("batches", (run) => run.last.batch),
    column("tokens", (run) => run.last.token),
    column("time", (run) => run.last.seconds, timeText),
    column("restarts", (run) => run.marks.filter((mark) => mark.kind !== "save").length),
    column("steps without a loss", (run) => run.skipped),
  ];
}

// Runs without a value come last in both directions.
function inOrder(runs, column, descends) {
  return [...runs].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (descends ? -1 : 1) * (typeof a === "number" ? a - b : compareNames(a, b));
  });
}

function groupRow(columns) {
  const cells = [];
  columns.forEach(({ group, isScore, descends }, i) => {
    if (i > 0 && group === columns[i - 1].group) {
      cells.at(-1).colSpan += 1;
    } else {
      const title = isScore ? `${descends ? "Higher" : "Lower"} is better` : "";
      cells.push(element("th", { className: "group", title }, group));
    }
  });
  return element("tr", {}, ...cells);
}

// The order that the reader has chosen, which outlasts the columns of any one table.
let chosenOrder;

// `onToggle` is called when a run is hidden or shown again.
function showRunsTable(runs, differences, onToggle) {
  const name = { group: "", title: "Run", value: (run) => run.name };
  const keys = keyColumns(runs, differences);
  const metrics = metricColumns(runs);
  const others = keys.length <= MOST_LEADING_KEYS ? [...keys, ...metrics] : [...metrics, ...keys];
  others.push(...progressColumns());
  const details = document.getElementById("details");
  details.parentElement.hidden = !metrics.some((column) => column.isDetail);
  const chosen = [name, ...others].find(({ group, title }) =>
    group === chosenOrder?.column.group && title === chosenOrder.column.title);
  let order = chosen ? { column: chosen, descends: chosenOrder.descends }
                     : { column: metrics[0] ?? name, descends: metrics[0]?.descends ?? false };

  const toggle = (targets, label) => {
    const box = element("input", { type: "checkbox", ariaLabel: label,
                                   checked: targets.every((run) => !run.hidden) });
    box.onchange = () => {
      targets.forEach((run) => (run.hidden = !box.checked));
      draw();
      onToggle();
    };
    return box;
  };

  const heading = (column) => {
    const isSorted = column === order.column;
    const button = element("button", { type: "button" }, column.title);
    button.onclick = () => {
      order = chosenOrder = { column, descends: isSorted ? !order.descends : Boolean(column.descends) };
      draw();
    };
    const cell = element("th", {}, ...(column === name ? [toggle(runs, "Show all runs"), " "] : []), button);
    if (isSorted) cell.ariaSort = order.descends ? "descending" : "ascending";
    return cell;
  };

  function draw() {
    const columns = others.filter((column) => details.checked || !column.isDetail);
    const tops = columns.map((column) => column.isScore && new Set(runs.map(column.value)).size > 1 &&
      column.value(inOrder(runs, column, column.descends)[0]));
    const cell = (run, column, i) => element("td", {
      className: column.isKey ? "key" : column.isScore && column.value(run) === tops[i] ? "top" : "",
      title: column.hint?.(run) ?? (column.isKey ? column.text(run) : ""),
    }, column.text(run));
    const line = (run) => element("tr", {},
      element("td", { title: run.name },
              element("label", {}, toggle([run], run.name), " ", runLabel(run))),
      ...columns.map((column, i) => cell(run, column, i)));
    document.getElementById("runs").replaceChildren(
      element("thead", {}, groupRow([name, ...columns]),
              element("tr", {}, ...[name, ...columns].map(heading))),
      element("tbody", {}, ...inOrder(runs, order.column, order.descends).map(line)));
  }
  details.onchange = draw;
  draw();
}
