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

// The heading, slider and cards of one key. Its slider follows the newest batch unless it was moved.
function attachmentView(title) {
  const slider = element("input", { type: "range", ariaLabel: "Batch" });
  const cards = element("div", { className: "cards" });
  const entriesOf = (run) => (Object.hasOwn(run.attachments, title) ? run.attachments[title] : []);
  let chosenBatch = Infinity;
  let drawn = "";

  function draw(runs) {
    const all = [...runs.flatMap(entriesOf).map((entry) => entry.batch), chosenBatch];
    const batches = [...new Set(all.filter(Number.isFinite))].sort((a, b) => a - b);
    slider.max = batches.length - 1;
    slider.value = batches.findLastIndex((batch) => batch <= chosenBatch);
    slider.hidden = batches.length < 2;
    slider.oninput = () => {
      chosenBatch = slider.value === slider.max ? Infinity : batches[slider.value];
      draw(runs);
    };
    const shown = runs.filter((run) => !run.hidden)
      .map((run) => [run, entriesOf(run).findLast(({ batch }) => batch <= chosenBatch)])
      .filter(([, entry]) => entry);
    // New cards would lose their scrolling.
    const contents = JSON.stringify(shown.map(([run, entry]) => [run.name, entry]));
    if (contents !== drawn) cards.replaceChildren(...shown.map(([run, entry]) => attachmentCard(run, entry)));
    drawn = contents;
  }
  return { draw, whole: element("div", {}, element("h3", {}, title, " ", slider), cards) };
}

const attachmentViews = new Map();
const attachmentsSection = section("Images, histograms, texts and tables", true, element("div"));

function showAttachments(runs) {
  const views = sorted(runs.flatMap((run) => Object.keys(run.attachments)))
    .map((title) => kept(attachmentViews, title, () => attachmentView(title)));
  attachmentsSection.hidden = views.length === 0;
  setChildren(attachmentsSection.lastChild, views.map((view) => view.whole));
  views.forEach((view) => view.draw(runs));
}
