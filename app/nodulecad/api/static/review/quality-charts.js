// The quality page's small charts.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [400, 156, 56, 8, 28];
const PLOT = { width: WIDTH - LEFT - 4, height: HEIGHT - TOP - BOTTOM };
const WIDEST_SLOT = 56;

/** The next of 1, 2, 4, 6, 8 and 10 times a power of ten, whose half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value * 0.9999);
}

/**
 * Each of `points` has a `label`, a `title`, and a `value` or null; perhaps `low`, `high` and `departs`.
 * Intervals that are far wider than the values are cut at the top, or one small week would flatten the rest.
 */
export function chart(title, points, { format, bars = false, least, most = Infinity, empty }) {
  const known = points.filter((point) => point.value != null);
  const frame = (...content) => h("figure", null, h("figcaption", null, title), content);
  if (!known.length) return frame(h("p", { class: "sub nothing" }, empty ?? "None in this period"));

  const highest = (key) => Math.max(...known.map((point) => point[key] ?? point.value));
  const top = Math.min(roundUp(Math.max(Math.min(highest("high"), 1.5 * highest("value")), least)), most);
  const slot = Math.min(PLOT.width / points.length, WIDEST_SLOT);
  const x = (index) => LEFT + (index + 0.5) * slot;
  const y = (value) => TOP + PLOT.height * (1 - Math.min(value / top, 1));

  const grid = [0, top / 2, top].map((value) => [
    svg("line", { class: "rule", x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const every = Math.ceil((7 * points[0].label.length + 14) / slot);
  const labels = points.map(
    (point, index) =>
      index % every === 0 &&
      x(index) + 3.2 * point.label.length < WIDTH &&
      svg("text", { x: x(index), y: HEIGHT - 5, "text-anchor": "middle" }, point.label),
  );
  const bar = ({ value }, at) =>
    svg("rect", { x: at - 0.4 * slot, width: 0.8 * slot, y: y(value), height: y(0) - y(value) });
  const dot = ({ value, low, high }, at) => [
    low != null && svg("line", { x1: at, x2: at, y1: y(low), y2: y(high) }),
    svg("circle", { cx: at, cy: y(value), r: Math.max(Math.min(3.5, slot / 2.5), 1) }),
  ];
  const marks = points.map(
    (point, index) =>
      point.value != null &&
      svg(
        "g",
        { class: point.departs ? "point departs" : "point" },
        svg("title", null, point.title),
        svg("rect", { class: "reach", x: x(index) - slot / 2, width: slot, y: TOP, height: PLOT.height }),
        (bars ? bar : dot)(point, x(index)),
      ),
  );
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title };
  return frame(svg("svg", attributes, grid, labels, marks));
}

/** Counts as a row of bars that fits in a table's cell. */
export function sparkBars(counts, title) {
  const top = Math.max(...counts, 1);
  const bars = counts.map((count, index) => {
    const height = count && Math.max((24 * count) / top, 1);
    return svg("rect", { x: 7 * index, width: 6, y: 24 - height, height });
  });
  const size = { width: 7 * counts.length, height: 24 };
  return svg("svg", { class: "point", role: "img", ...size }, svg("title", null, title), bars);
}
