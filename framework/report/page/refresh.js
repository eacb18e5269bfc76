// Keeps a live page current, until `report --watch` writes a final one. A page on the disk may not
// fetch a file, so it loads itself in a hidden frame, which sends the data.

const REFRESH_MILLISECONDS = 1000;

function keepCurrent(shownText) {
  const status = document.getElementById("status");
  let frame;
  let timer;

  // A frame that has not answered is given up, since the file may be gone for a while.
  function look() {
    frame?.remove();
    const address = new URL(location);
    address.searchParams.set("at", Date.now());
    address.hash = "data";
    frame = document.body.appendChild(element("iframe", { hidden: true, src: address }));
    timer = setTimeout(look, 30 * REFRESH_MILLISECONDS);
  }

  addEventListener("message", ({ source, data: { text, kind } }) => {
    if (source !== frame?.contentWindow) return;
    clearTimeout(timer);
    frame.remove();
    // Drawing would interrupt a drag or a click.
    if (!document.documentElement.matches(":active")) {
      if (text !== shownText) show(JSON.parse(text));
      shownText = text;
      if (kind !== "live") {
        status.textContent = "No longer refreshing";
        return;
      }
    }
    timer = setTimeout(look, REFRESH_MILLISECONDS);
  });

  status.textContent = "Live";
  timer = setTimeout(look, REFRESH_MILLISECONDS);
}

const embedded = document.getElementById("data");
show(JSON.parse(embedded.textContent));
if (embedded.dataset.kind === "live") keepCurrent(embedded.textContent);
