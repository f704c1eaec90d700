// Scatter markers. Each class has a shape as well as a colour: O for class 0, X for class 1.

import { h } from "./dom.js";

const traceCircle = (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
/** For each class code, a function from a radius to relative SVG path commands. */
const SHAPES = [
  traceCircle,
  (r) => `m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`,
  (r) => `m0 ${-1.2 * r}l${1.15 * r} ${2 * r}h${-2.3 * r}z`,
  (r) => `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
  (r) => `m0 ${-1.3 * r}l${r} ${1.3 * r}l${-r} ${1.3 * r}l${-r} ${-1.3 * r}z`,
  (r) => `m${-1.2 * r} 0h${2.4 * r}m${-1.2 * r} ${-1.2 * r}v${2.4 * r}`,
];
const MAX_LARGE_MARKERS = 60;
const GOLDEN_RATIO = 0.618; // its multiples modulo 1 are evenly spread

const repeatShape = (frame, points, shape) =>
  points.map(([x, y]) => `M${frame.scaleX(x)} ${frame.scaleY(y)}${shape}`).join("");

/** Each of `points` is [x, y, classCode]. */
export function Markers(frame, points, isDense = points.length > MAX_LARGE_MARKERS) {
  const paths = SHAPES.map((traceShape, code) => {
    const members = points.filter((point) => point[2] === code);
    const d = repeatShape(frame, members, traceShape(isDense ? 2.5 : 6));
    return h("path", { class: `class-${code}`, d });
  });
  return h("g", { class: isDense ? "markers dense" : "markers" }, paths);
}

export function Circles(frame, points, radius, className) {
  return h("path", { class: className, d: repeatShape(frame, points, traceCircle(radius)) });
}

/** Convert rows of [x, label] to [x, y, classCode], with vertical jitter if there are many. */
export function jitterLabels(rows) {
  const amplitude = rows.length > MAX_LARGE_MARKERS ? 0.1 : 0;
  const getOffset = (index) => amplitude * (((index * GOLDEN_RATIO) % 1) - 0.5);
  return rows.map(([x, label], index) => [x, label + getOffset(index), label]);
}

export function LegendEntry(code, name) {
  const shape = h("path", { class: `class-${code}`, d: `M8 8${SHAPES[code](4.5)}` });
  const icon = h("svg", { class: "markers", viewBox: "0 0 16 16", "aria-hidden": true }, shape);
  return h("span", { class: "legend-entry" }, icon, h("span", {}, name));
}

export const Legend = (classes) => classes.map((name, code) => LegendEntry(code, name));
