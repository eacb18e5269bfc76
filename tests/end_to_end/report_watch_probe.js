// Makes a reader's choices in a live report, and prints what is left of them when it is final.
addEventListener("load", async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const until = async (holds) => {
    while (!holds()) await new Promise((resolve) => setTimeout(resolve, 20));
  };
  const loss = () => all(".plot")[0];
  const curves = () => loss().data?.filter((trace) => trace.customdata).map((trace) => trace.y) ?? [];
  const mouse = (target, type, x) => {
    const { left, top, width, height } = loss().querySelector(".nsewdrag").getBoundingClientRect();
    target.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX: left + x * width, clientY: top + height / 2 }));
  };

  await until(() => curves().length === 2);
  all("#runs button").find((button) => button.textContent === "Run").click();
  all("#runs tbody input")[1].click();
  await until(() => curves().length === 1);
  all("h3 input")[0].value = 1;
  all("h3 input")[0].dispatchEvent(new Event("input"));
  all("details")[1].open = false;
  mouse(loss().querySelector(".nsewdrag"), "mousedown", 0.4);
  mouse(document, "mousemove", 0.8);
  mouse(document, "mouseup", 0.8);
  await until(() => loss().layout.xaxis.range[0] > 0);
  const zoom = String(loss().layout.xaxis.range);
  dump("chosen\n");

  await until(() => curves()[0].length === 4);
  dump("grown\n");
  await until(() => document.getElementById("status").textContent !== "Live");
  dump(`seen: ${JSON.stringify({
    curves: curves(),
    keeps_zoom: String(loss().layout.xaxis.range) === zoom,
    names: all("#runs tbody label").map((label) => label.textContent.split("● ")[1]),
    is_open: all("details")[1].open,
    batch: all(".cards small")[0].textContent,
    frames: all("iframe").length,
  })}\n`);
});
