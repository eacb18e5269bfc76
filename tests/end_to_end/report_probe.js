// Uses a report's controls as a reader would, and prints what it saw for report_test.cpp.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const names = () => all("#runs tbody label").map((label) => label.textContent.split("● ")[1]);
  const loss = all(".plot")[0];
  const curves = () => loss.data.filter((trace) => trace.customdata).map((trace) => trace.y);
  // The page has had no frame yet, so nothing has come into view.
  const draw = () => {
    plots.get(loss).isNear = true;
    drawStalePlots();
  };
  const slide = (slider, value) => {
    slider.value = value;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    draw();
  };
  const cells = () => all(".cards :is(td, pre)").map((cell) => cell.textContent);

  draw();
  const seen = { ranked: names(), raw: curves(), latest: cells() };
  seen.bars = [...all(".bars")[0].children].map((bin) => `${bin.title}, ${bin.firstChild.style.height}`);
  const pictures = all(".cards img");
  Plotly.Fx.hover(loss, [{ curveNumber: 0, pointNumber: 0 }]);
  seen.hover = document.querySelector(".hovertext").textContent;
  all("#runs button").find((button) => button.textContent === "optimizer.lr").click();
  seen.by_rate = names();
  slide(document.querySelector("[name=smoothing]"), 0.5);
  seen.smoothed = curves();
  slide(document.querySelector("h3 input"), 0);
  seen.earliest = cells();
  all("#runs tbody input")[0].click();
  draw();
  seen.shown = curves().length;
  seen.markup = all("main :is(img:not([src^=data]), a[href], b, script)").length;
  addEventListener("load", () => {
    seen.pictures = pictures.map((picture) => picture.naturalWidth);
    dump(`seen: ${JSON.stringify(seen)}\n`);
  });
})();
