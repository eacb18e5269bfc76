// Text reaches the page through append or textContent, so none becomes markup.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function row(tag, cells) {
  return element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
}

function scrolling(...children) {
  return element("div", { className: "scrolls" }, ...children);
}

function runLabel(run) {
  const dot = element("span", {}, "● ");
  dot.style.color = run.color;
  return element("span", {}, dot, run.name);
}

function section(title, open, ...children) {
  return element("details", { open }, element("summary", {}, title), ...children);
}

// What `made` has under a key, after making it if need be. A part of the page that is used again
// keeps what the reader has done to it.
function kept(made, key, make) {
  if (!made.has(key)) made.set(key, make());
  return made.get(key);
}

// Like replaceChildren, but a child that stays is not moved, which would reset its scrolling.
function setChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

const compareNames = new Intl.Collator("en", { numeric: true }).compare;

// `first` in their order, then the other names with their numbers in order.
function sorted(names, first = []) {
  const rank = (name) => (first.includes(name) ? first.indexOf(name) : first.length);
  return [...new Set(names)].sort((a, b) => rank(a) - rank(b) || compareNames(a, b));
}

function countText(number) {
  return number.toLocaleString("en");
}

function scoreText(value) {
  const size = Math.abs(value);
  return size === 0 || (size >= 1e-3 && size < 1e6) ? value.toFixed(4) : value.toExponential(3);
}

function timeUnit(seconds) {
  return seconds >= 3 * 3600 ? [3600, "h"] : seconds >= 180 ? [60, "min"] : [1, "s"];
}

function timeText(seconds) {
  const [unit, name] = timeUnit(seconds);
  return `${Number((seconds / unit).toPrecision(3))} ${name}`;
}
