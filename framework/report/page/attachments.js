// What was logged besides numbers: for each key, what the runs had by the batch that a slider picks.

// A small image is enlarged by a whole factor, which keeps its pixels sharp.
function imageBody({ image, png, width }) {
  if (!png) return element("small", {}, `${image} is missing, or too large for this page.`);
  return element("img", { src: `data:image/png;base64,${png}`, alt: image,
                          width: width * Math.max(1, Math.floor(320 / width)) });
}

function histogramBody(run, { edges, counts, not_finite }) {
  const edgeText = (i) => String(Number(edges[i]?.toPrecision(4)));
  const tallest = Math.max(...counts);
  const bars = counts.map((count, i) => {
    const bar = element("div");
    Object.assign(bar.style, { height: `${100 * count / tallest}%`, minHeight: count ? "1px" : 0,
                               background: run.color });
    return element("div", { title: `${edgeText(i)} to ${edgeText(i + 1)}: ${countText(count)}` }, bar);
  });
  const summary = `${countText(counts.reduce((a, b) => a + b, 0))} values` +
                  (not_finite ? `, and ${countText(not_finite)} not finite` : "");
  if (counts.length === 0) return element("small", {}, summary);
  const axis = [edgeText(0), summary, edgeText(counts.length)].map((text) => element("small", {}, text));
  return element("div", { className: "histogram" },
                 element("div", { className: "bars" }, ...bars),
                 element("div", { className: "axis" }, ...axis));
}

function attachmentBody(run, entry) {
  if (entry.image !== undefined) return imageBody(entry);
  if (entry.counts) return histogramBody(run, entry);
  if (!entry.columns) return element("pre", {}, entry.text);
  return element("table", {}, row("th", entry.columns), ...entry.rows.map((cells) => row("td", cells)));
}

function attachmentCard(run, entry) {
  const body = attachmentBody(run, entry);
  const note = `batch ${countText(entry.batch)}` + (entry.is_cut ? "; metrics.jsonl has the rest" : "");
  return element("figure", {},
                 element("figcaption", {}, runLabel(run), " ", element("small", {}, note)),
                 entry.png ? body : scrolling(body));
}

// Returns the function that draws it.
function addAttachment(section, title, runs) {
  const entriesOf = (run) => (Object.hasOwn(run.attachments, title) ? run.attachments[title] : []);
  const batches = [...new Set(runs.flatMap(entriesOf).map((entry) => entry.batch))].sort((a, b) => a - b);
  const slider = element("input", { type: "range", max: batches.length - 1, value: batches.length - 1,
                                    hidden: batches.length < 2, ariaLabel: "Batch" });
  const cards = element("div", { className: "cards" });
  section.append(element("h3", {}, title, " ", slider), cards);
  const draw = () => cards.replaceChildren(...runs.filter((run) => !run.hidden).flatMap((run) => {
    const entry = entriesOf(run).findLast(({ batch }) => batch <= batches[slider.value]);
    return entry ? [attachmentCard(run, entry)] : [];
  }));
  slider.oninput = draw;
  draw();
  return draw;
}

// Returns the function that draws them all again.
function showAttachments(runs) {
  const titles = sorted(runs.flatMap((run) => Object.keys(run.attachments)));
  const section = addSection("Images, histograms, texts and tables", true);
  section.hidden = titles.length === 0;
  const draws = titles.map((title) => addAttachment(section, title, runs));
  return () => draws.forEach((draw) => draw());
}
