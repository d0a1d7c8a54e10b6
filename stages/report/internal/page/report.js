// The figures arrive drawn. This adds tips, series toggles and zoom, which moves the drawn marks and redraws the grid.
"use strict";

const tip = document.getElementById("tip");

function html(name, text = "") {
  return Object.assign(document.createElement(name), { textContent: text });
}

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// pointOn is where a tip for an element goes, in the terms of a pointer's event.
function pointOn(element) {
  const box = element.getBoundingClientRect();
  return { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
}

// steps says how far a key moves along a list.
const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

function stepped(index, key, length) { return Math.min(Math.max(index + steps[key], 0), length - 1); }

function showTip(event, lines) {
  tip.replaceChildren(...lines);
  tip.hidden = false;
  const right = event.clientX + 14;
  const left = right + tip.offsetWidth < innerWidth - 16 ? right : event.clientX - 14 - tip.offsetWidth;
  tip.style.left = `${Math.max(4, left)}px`;
  tip.style.top = `${Math.max(4, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4))}px`;
}

function format(value, digits = 4) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en-US", { maximumSignificantDigits: Math.max(digits, String(Math.round(size)).length) });
}

// Scale maps values to pixels as the figure was drawn; a logarithmic one holds exponents.
class Scale {
  constructor(fields) { Object.assign(this, fields); }
  pixel(position) { return this.from + (position - this.min) / (this.max - this.min) * (this.to - this.from); }
  position(pixel) { return this.min + (pixel - this.from) / (this.to - this.from) * (this.max - this.min); }
  at(value) { return this.pixel(this.log ? (value > 0 ? Math.log10(value) : this.floor) : value); }
  holds(pixel) { return (pixel - this.from) * (pixel - this.to) <= 0.5; }
  clamp(pixel) { return Math.min(Math.max(pixel, Math.min(this.from, this.to)), Math.max(this.from, this.to)); }

  between(a, b) {
    const ends = [this.position(a), this.position(b)];
    return new Scale({ ...this, min: Math.min(...ends), max: Math.max(...ends) });
  }

  // around is the scale, a factor as wide, about a pixel, but within the whole one.
  around(pixel, factor, whole) {
    const center = this.position(pixel);
    const [min, max] = [this.min, this.max].map(end => center + factor * (end - center));
    return new Scale({ ...this, min: Math.max(min, whole.min), max: Math.min(max, whole.max) });
  }

  ticks(count) {
    const span = this.max - this.min;
    if (!this.log) return roundValues(this.min, this.max, count);
    if (span < 0.8) return roundValues(10 ** this.min, 10 ** this.max, count * 0.7);
    const multiples = count / span >= 3 ? [1, 2, 5] : [1];
    return multiplesOf(Math.ceil(span / count), this.min - 1, this.max)
      .flatMap(power => multiples.map(multiple => multiple * 10 ** power))
      .filter(value => this.holds(this.at(value)));
  }
}

function multiplesOf(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function roundValues(low, high, count) {
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  return multiplesOf(unit * [1, 2, 5, 10].find(multiple => multiple * unit >= rough), low, high);
}

// Plot is one layout, wide or narrow, of a chart with two numeric axes.
class Plot {
  static count = 0;

  constructor(svg, frame, chart, reset) {
    Object.assign(this, { svg, chart, reset, grid: svg.querySelector(".grid"), data: svg.querySelector(".data") });
    this.whole = { x: new Scale({ ...frame.x, floor: frame.x.min }), y: new Scale({ ...frame.y, floor: frame.y.min }) };
    this.view = this.whole;
    this.drawnGrid = [...this.grid.children];
    this.overlay = svg.appendChild(shape("g", { class: "overlay" }));
    this.clip = svg.appendChild(shape("clipPath", { id: `clip:${Plot.count++}` }));
    this.clip.append(this.box(frame.x.from, frame.y.from, frame.x.to, frame.y.to));
    svg.addEventListener("pointerdown", event => this.press(event));
    svg.addEventListener("pointermove", event => this.start ? this.drag(event) : this.hover(event));
    svg.addEventListener("pointerup", event => this.release(event));
    svg.addEventListener("dblclick", () => this.show(this.whole));
    for (const name of ["pointerleave", "pointercancel"]) svg.addEventListener(name, () => this.rest());
    svg.addEventListener("keydown", event => event.target === svg && this.key(event));
    svg.addEventListener("blur", () => this.rest());
    reset.addEventListener("click", () => this.show(this.whole));
  }

  box(x1, y1, x2, y2, paint = {}) {
    return shape("rect", { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1), ...paint });
  }

  point(event) { return new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse()); }
  holds({ x, y }) { return this.view.x.holds(x) && this.view.y.holds(y); }

  rest() {
    this.start = null;
    this.overlay.replaceChildren();
  }

  press(event) {
    if (event.button !== 0 || !this.holds(this.point(event))) return;
    this.hover(event);
    this.start = this.point(event);
    this.svg.setPointerCapture(event.pointerId);
  }

  // A drag along one direction leaves the other whole.
  selection(event) {
    const end = this.point(event), { x, y } = this.view;
    const across = Math.abs(end.x - this.start.x) > 12, down = Math.abs(end.y - this.start.y) > 12;
    if (!across && !down) return null;
    const [x1, x2] = across ? [this.start.x, x.clamp(end.x)] : [x.from, x.to];
    const [y1, y2] = down ? [this.start.y, y.clamp(end.y)] : [y.from, y.to];
    return x1 === x2 || y1 === y2 ? null : [x1, y1, x2, y2];
  }

  drag(event) {
    const corners = this.selection(event);
    if (corners) this.overlay.replaceChildren(this.box(...corners, { fill: "var(--c1)", opacity: 0.15 }));
  }

  release(event) {
    const corners = this.start && this.selection(event);
    this.rest();
    if (!corners) return;
    const [x1, y1, x2, y2] = corners;
    this.show({ x: this.view.x.between(x1, x2), y: this.view.y.between(y1, y2) });
  }

  // The arrows go from point to point of the series that are shown, and + and - zoom about the current one.
  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const stops = this.stops();
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (!stops.length || !(event.key in steps || factor || event.key === "Escape")) return;
    event.preventDefault();
    this.stop = event.key in steps ? stepped(this.stop ?? -1, event.key, stops.length) : Math.min(this.stop ?? stops.length >> 1, stops.length - 1);
    const [series, i] = stops[this.stop];
    const place = () => ({ x: this.view.x.at(series.x[i]), y: this.view.y.at(series.y[i]) });
    if (factor) this.show({ ...this.view, x: this.view.x.around(place().x, factor, this.whole.x) });
    if (event.key === "Escape" || !this.view.x.holds(place().x) || factor > 1 && this.view.x.min === this.whole.x.min && this.view.x.max === this.whole.x.max) this.show(this.whole);
    const { x: clientX, y: clientY } = new DOMPoint(place().x, this.view.y.clamp(place().y)).matrixTransform(this.svg.getScreenCTM());
    this.read({ clientX, clientY }, series.cloud ? [{ series, i }] : this.linesAt(series.x[i]), series.x[i]);
  }

  // stops lists each point of a cloud, and each x of the lines once, in order of x.
  stops() {
    const all = this.shown().flatMap(series => series.x.map((_, i) => [series, i])).sort(([a, i], [b, j]) => a.x[i] - b.x[j]);
    return all.filter(([series, i], at) => series.cloud || !at || all[at - 1][0].cloud || all[at - 1][0].x[all[at - 1][1]] !== series.x[i]);
  }

  shown() { return this.chart.series.filter(series => !series.off && series.x?.length); }

  show(view) {
    this.view = view;
    const zoomed = view !== this.whole;
    const move = (_, x, y) => `${view.x.pixel(this.whole.x.position(+x))},${view.y.pixel(this.whole.y.position(+y))}`;
    this.drawn ??= [...this.data.querySelectorAll("path, [transform]")].map(mark => {
      const attribute = mark.hasAttribute("transform") ? "transform" : "d";
      return [mark, attribute, mark.getAttribute(attribute)];
    });
    for (const [mark, attribute, drawn] of this.drawn) {
      mark.setAttribute(attribute, zoomed ? drawn.replace(/(-?[\d.]+),(-?[\d.]+)/g, move) : drawn);
    }
    this.data.setAttribute("clip-path", zoomed ? `url(#${this.clip.id})` : "none");
    this.grid.replaceChildren(...zoomed ? this.gridLines() : this.drawnGrid);
    this.reset.hidden = !zoomed;
  }

  gridLines() {
    const { x, y } = this.view;
    const line = (x1, y1, x2, y2) => shape("line", { x1, y1, x2, y2, stroke: "var(--rule)" });
    const label = (textContent, attributes) => Object.assign(shape("text", { fill: "var(--muted)", ...attributes }), { textContent });
    const allowed = axis => value => !this.chart[axis].whole || Math.abs(value - Math.round(value)) < 1e-9;
    return [
      ...x.ticks(Math.max(4, (x.to - x.from) / 85)).filter(allowed("x")).flatMap(v => [
        line(x.at(v), y.from, x.at(v), y.to), label(this.text("x", v, 8), { x: x.at(v), y: y.from + 16, "text-anchor": "middle" })]),
      ...y.ticks(7).filter(allowed("y")).flatMap(v => [
        line(x.from, y.at(v), x.to, y.at(v)), label(this.text("y", v, 8), { x: x.from - 8, y: y.at(v) + 4, "text-anchor": "end" })]),
    ];
  }

  text(axis, value, digits) {
    const times = value >= 1 ? [1, " s"] : value >= 1e-3 ? [1e3, " ms"] : [1e6, " µs"];
    const [factor, unit] = { "%": [100, "%"], s: times }[this.chart[axis].unit] ?? [1, ""];
    return format(factor * value, digits) + unit;
  }

  // linesAt gives each line that spans an x its point there or, if it has none, its nearest.
  linesAt(x) {
    return this.shown().filter(series => !series.cloud && series.x[0] <= x && x <= series.x.at(-1))
      .map(series => ({ series, i: indexOfLeast(series.x.map(v => Math.abs(v - x))) }));
  }

  // A cloud gives its one nearest point. Lines are read all at once, where possible at an x that each of them has.
  hover(event) {
    const pointer = this.point(event), { x, y } = this.view, reach = 16;
    this.overlay.replaceChildren();
    if (!this.holds(pointer) || event.target.dataset.tip) return;
    const points = this.shown().flatMap(series => series.x.map((v, i) => (
      { series, i, distance: Math.hypot(x.at(v) - pointer.x, series.cloud ? y.at(series.y[i]) - pointer.y : 0) })));
    points.sort((a, b) => a.distance - b.distance);
    const near = points.filter(({ distance }) => distance < reach), dot = near.find(({ series }) => series.cloud);
    if (dot) return this.read(event, [dot], dot.series.x[dot.i]);
    const xs = (near.length ? near : points).filter(({ series }) => !series.cloud).slice(0, 50).map(({ series, i }) => series.x[i]);
    const shared = at => this.linesAt(at).every(({ series, i }) => series.x[i] === at);
    const at = near.length && xs.find(shared) || xs[0];
    if (xs.length) this.read(event, this.linesAt(at), at);
  }

  read(event, found, x) {
    this.overlay.replaceChildren();
    const lines = [html("div", `${this.chart.x.label} ${this.text("x", x)}`)];
    for (const { series, i } of found) {
      const color = `var(--${series.color})`, at = { x: this.view.x.at(series.x[i]), y: this.view.y.at(series.y[i]) };
      if (this.holds(at)) this.overlay.append(shape("circle", { cx: at.x, cy: at.y, r: 4.5, fill: color, stroke: "var(--paper)", "stroke-width": 1.5 }));
      const line = html("div"), swatch = html("i");
      swatch.style.background = color;
      line.append(swatch, series.name, html("b", this.text("y", series.y[i])), html("small", this.remark(series, i, x)));
      lines.push(line);
    }
    showTip(event, lines);
  }

  remark(series, i, x) {
    const words = series.x[i] === x ? [] : [`at ${this.text("x", series.x[i])}`];
    if (series.notes) words.push(series.notes[i]);
    else if (series.low) {
      const pooled = series.pooled && i > 0 && !(this.chart.x.whole && series.x[i] - series.x[i - 1] === 1);
      words.push(`${this.text("y", series.low[i])} to ${this.text("y", series.high[i])}${pooled ? ` since ${this.text("x", series.x[i - 1])}` : ""}`);
    }
    return words.join("; ");
  }
}

function indexOfLeast(values) { return values.indexOf(values.reduce((a, b) => Math.min(a, b))); }

function addToggles(element, chart) {
  const marks = [...element.querySelectorAll(".data [data-series]")];
  const emphasise = number => marks.forEach(mark => mark.classList.toggle("dim", !!number && mark.dataset.series !== number));
  for (const key of element.querySelectorAll(".key")) {
    const number = key.dataset.series, series = chart.series[number - 1];
    const toggle = () => {
      series.off = !series.off;
      emphasise(null);
      for (const part of element.querySelectorAll(`[data-series="${number}"]`)) {
        if (part.matches(".key")) part.setAttribute("aria-pressed", !series.off);
        else part.classList.toggle("off", series.off);
      }
    };
    for (const [name, value] of [["role", "button"], ["tabindex", 0], ["aria-pressed", true]]) key.setAttribute(name, value);
    key.addEventListener("click", toggle);
    key.addEventListener("keydown", event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle();
    });
    key.addEventListener("pointerenter", () => emphasise(series.off ? null : number));
    key.addEventListener("pointerleave", () => emphasise(null));
  }
}

for (const source of document.querySelectorAll(".chart > script")) {
  const element = source.parentElement, chart = JSON.parse(source.textContent);
  const reset = Object.assign(html("button", "Reset zoom"), { hidden: true });
  element.classList.add("plot");
  element.append(reset, html("small", "Drag or press + and − to zoom" + (chart.series.length > 1 ? "; click a legend entry to hide it" : "")));
  for (const layout of ["wide", "narrow"]) new Plot(element.querySelector(`.${layout} svg`), chart[layout], chart, reset);
  addToggles(element, chart);
}

// In a figure without axes to zoom, the arrows go from mark to mark.
function addStops(svg) {
  const marks = [...svg.querySelectorAll("[data-tip]")];
  let at = -1;
  const leave = () => marks[at]?.classList.remove("current");
  svg.addEventListener("blur", leave);
  svg.addEventListener("keydown", event => {
    if (!(event.key in steps) || !marks.length) return;
    event.preventDefault();
    leave();
    at = stepped(at, event.key, marks.length);
    marks[at].classList.add("current");
    showTip(pointOn(marks[at]), [marks[at].dataset.tip]);
  });
}

for (const svg of document.querySelectorAll(".chart svg")) {
  svg.setAttribute("tabindex", 0);
  svg.addEventListener("blur", () => { tip.hidden = true; });
  document.getElementById("hint").hidden = false;
  if (!svg.closest(".plot")) addStops(svg);
}

// These run before a plot's own listeners, which may then show a tip of theirs.
for (const name of ["pointermove", "pointerdown"]) {
  addEventListener(name, event => {
    tip.hidden = true;
    if (event.target.dataset?.tip) showTip(event, [event.target.dataset.tip]);
  }, true);
}
for (const name of ["wheel", "touchmove"]) addEventListener(name, () => { tip.hidden = true; }, { passive: true });

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
});
