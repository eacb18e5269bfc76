// Draws one plot. All text reaches the page through textContent or append, so none becomes markup.

const MARGIN = { left: 56, right: 20, top: 8, bottom: 36 };
const AXIS_TITLES = { batch: "batches", token: "tokens", seconds: "training time" };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  return parent.appendChild(made);
}

function numberText(value, digits = 4) {
  const size = Math.abs(value);
  const short = (number) => Number(number.toPrecision(digits));
  if (size !== 0 && (size < 1e-3 || size >= 1e15)) return short(value).toExponential();
  const [unit, suffix] =
    [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([each]) => size >= each) ?? [1, ""];
  return short(value / unit) + suffix;
}

function timeUnit(seconds) {
  return seconds >= 3 * 3600 ? [3600, "h"] : seconds >= 180 ? [60, "min"] : [1, "s"];
}

function timeText(seconds, [unit, name] = timeUnit(seconds)) {
  return `${numberText(seconds / unit, 3)} ${name}`;
}

// Multiples of 1, 2 or 5 times a power of ten.
function roundTicks(low, high, leastStep = 0) {
  const rough = Math.max((high - low) / 6, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function verticalScale(values, logarithmic, height) {
  const forward = logarithmic ? Math.log10 : (value) => value;
  let low = forward(values.reduce((a, b) => Math.min(a, b)));
  let high = forward(values.reduce((a, b) => Math.max(a, b)));
  const padding = Math.max((high - low) * 0.04, Math.abs(high) * 1e-4) || 0.5;
  low -= padding;
  high += padding;
  let ticks = roundTicks(low, high);
  if (logarithmic) {
    ticks = high - low > 2 ? roundTicks(low, high, 1).map((power) => 10 ** power)
                           : roundTicks(10 ** low, 10 ** high);
  }
  const share = (value) => (logarithmic && value <= 0 ? 0 : (forward(value) - low) / (high - low));
  return { ticks, at: (value) => MARGIN.top + (1 - share(value)) * height };
}

function drawAxes(svg, frame, view) {
  const { x, y, right, bottom, end } = frame;
  for (const tick of y.ticks) {
    shape(svg, "path", { class: "grid", d: `M${MARGIN.left} ${y.at(tick)}H${right}` });
    shape(svg, "text", { x: MARGIN.left - 6, y: y.at(tick) + 4, "text-anchor": "end" },
          numberText(tick, 6));
  }
  const isTime = view.axis === "seconds";
  const unit = isTime ? timeUnit(end) : [1];
  for (const tick of roundTicks(0, end / unit[0], isTime ? 0 : 1).map((each) => each * unit[0])) {
    shape(svg, "path", { class: "grid", d: `M${x(tick)} ${MARGIN.top}V${bottom}` });
    shape(svg, "text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" },
          isTime ? timeText(tick, unit) : numberText(tick));
  }
  shape(svg, "text", { x: (MARGIN.left + right) / 2, y: bottom + 31, "text-anchor": "middle" },
        AXIS_TITLES[view.axis]);
}

function drawCurve(svg, frame, view, { run, series }) {
  const points = (values) => values.map((value, i) =>
    `${frame.x(series[view.axis][i]).toFixed(1)},${frame.y.at(value).toFixed(1)}`);
  shape(svg, "polygon", { class: "band", fill: run.color, stroke: run.color,
                          points: [...points(series.least), ...points(series.greatest).reverse()] });
  shape(svg, "polyline", { class: "curve", stroke: run.color, points: points(series.mean) });
  if (series.mean.length > 40) return;
  for (const [cx, cy] of points(series.mean).map((point) => point.split(","))) {
    shape(svg, "circle", { cx, cy, r: 2.5, fill: run.color });
  }
}

function drawMarks(svg, frame, view, run, row) {
  const top = frame.bottom - 6 * (1 + (row % 4));
  for (const mark of run.marks) {
    const x = frame.x(mark[view.axis]);
    const drawn = mark.kind === "save"
      ? shape(svg, "path", { class: "save", fill: run.color, d: `M${x} ${top}l3.5 6h-7z` })
      : shape(svg, "path", { class: "restart", stroke: run.color, d: `M${x} ${MARGIN.top}V${frame.bottom}` });
    shape(drawn, "title", {}, `${run.name}: ${mark.kind} at batch ${mark.batch}`);
  }
}

function addReadout(figure, svg, frame, view, curves) {
  const cursor = shape(svg, "path", { class: "cursor", "pointer-events": "none" });
  const readout = figure.appendChild(element("div", { className: "readout", hidden: true }));
  svg.onpointerleave = () => {
    readout.hidden = true;
    cursor.removeAttribute("d");
  };
  svg.onpointermove = (event) => {
    const pointer = event.clientX - svg.getBoundingClientRect().left;
    cursor.setAttribute("d", `M${pointer} ${MARGIN.top}V${frame.bottom}`);
    readout.replaceChildren(...curves.map(({ run, series }) => {
      const distances = series[view.axis].map((each) => Math.abs(frame.x(each) - pointer));
      const i = distances.indexOf(Math.min(...distances));
      const batch = Math.round(series.batch[i]).toLocaleString("en");
      return element("div", {}, swatch(run), `${numberText(series.mean[i], 5)} at batch ${batch}`);
    }));
    readout.style.inset = pointer < frame.right / 2 ? "28px 20px auto auto" : "28px auto auto 60px";
    readout.hidden = false;
  };
}

function swatch(run) {
  const dot = element("span", {}, "● ");
  dot.style.color = run.color;
  return dot;
}

// `curves` has a {run, series} for each run shown; `view` is the state of the controls.
function drawPlot(figure, title, curves, view) {
  figure.replaceChildren(element("figcaption", {}, title));
  const svg = shape(figure, "svg", { role: "img", "aria-label": title });
  const all = curves.flatMap(({ series }) => [...series.least, ...series.greatest]);
  const logarithmic = view.log && all.some((value) => value > 0) && all.every((value) => value >= 0);
  if (all.length === 0) return;

  const { width, height } = svg.getBoundingClientRect();
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const end = Math.max(...curves.map(({ run }) => run.last[view.axis])) || 1;
  const frame = {
    right, bottom, end,
    x: (value) => MARGIN.left + (value / end) * (right - MARGIN.left),
    y: verticalScale(logarithmic ? all.filter((value) => value > 0) : all, logarithmic,
                     bottom - MARGIN.top),
  };
  drawAxes(svg, frame, view);
  for (const curve of curves) drawCurve(svg, frame, view, curve);
  if (view.marks) curves.forEach(({ run }, row) => drawMarks(svg, frame, view, run, row));
  addReadout(figure, svg, frame, view, curves);
}
