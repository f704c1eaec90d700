// An SVG plot: axes and scales around layers that a chapter draws in data coordinates.

import { typeset } from "./controls.js";
import { h, render } from "./dom.js";

const MARGIN = { left: 44, right: 10, top: 8, bottom: 40 };
const MEAN_CHARACTER_PIXELS = 6.6;
const MAX_PIXEL_COORDINATE = 1e4;

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/**
 * An axis is {title, low, high}, with optional {center, scale} or {ticks, transform(tick)}.
 * `getLayers(frame)` returns {clipped, overlay, handles}; only `clipped` is clipped to the frame.
 */
export function Plot({ label, xAxis, yAxis, onClick }, getLayers) {
  function onLayout(element) {
    const frame = new Frame(element, xAxis, yAxis);
    const { clipped, overlay, handles } = getLayers(frame);
    const { left, top, width, height } = frame;
    const bounds = { x: left, y: top, width, height };
    const onclick = onClick && ((event) => onClick(...frame.locatePointer(event)));
    render(element, [
      h(
        "svg",
        { role: "img", "aria-label": label },
        h("g", { class: "axes" }, Axes(frame)),
        h("svg", { ...bounds, viewBox: [left, top, width, height].join(" ") }, clipped),
        h("g", {}, overlay),
        h("rect", { ...bounds, class: onClick ? "frame clickable" : "frame", onclick }),
      ),
      h("div", {}, handles),
    ]);
  }
  return h("div", { class: "plot", onLayout });
}

/** The plotting area. Converts between data coordinates and pixels. */
class Frame {
  constructor(element, xAxis, yAxis) {
    Object.assign(this, { element, xAxis, yAxis, left: MARGIN.left, top: MARGIN.top });
    this.right = element.clientWidth - MARGIN.right;
    this.bottom = element.clientHeight - MARGIN.bottom;
    this.width = Math.max(1, this.right - this.left);
    this.height = Math.max(1, this.bottom - this.top);
  }

  scaleX = (value) => roundPixel(this.left + this.width * normalize(this.xAxis, value));
  scaleY = (value) => roundPixel(this.bottom - this.height * normalize(this.yAxis, value));

  clampPoint(x, y) {
    const { xAxis, yAxis } = this;
    return [clamp(x, xAxis.low, xAxis.high), clamp(y, yAxis.low, yAxis.high)];
  }

  containsPoint(x, y) {
    const [clampedX, clampedY] = this.clampPoint(x, y);
    return clampedX === x && clampedY === y;
  }

  /** Return the data coordinates of a pointer event. */
  locatePointer({ clientX, clientY }) {
    const origin = this.element.getBoundingClientRect();
    const x = interpolate(this.xAxis, (clientX - origin.left - this.left) / this.width);
    const y = interpolate(this.yAxis, (origin.top + this.bottom - clientY) / this.height);
    return this.clampPoint(x, y);
  }

  drawLine(points, className) {
    return h("path", { class: className, d: this.#tracePath(points) });
  }

  drawSegment(x1, y1, x2, y2, className) {
    const d = `M${this.scaleX(x1)} ${this.scaleY(y1)}L${this.scaleX(x2)} ${this.scaleY(y2)}`;
    return h("path", { class: className, d });
  }

  /** Fill closed rings by the even-odd rule. */
  drawPolygons(rings, className) {
    const d = rings.map((ring) => `${this.#tracePath(ring)}Z`).join("");
    return h("path", { class: className, d });
  }

  /** Fill the frame's full height between two x values. */
  drawStrip(x1, x2, className) {
    const d = `M${this.scaleX(x1)} ${this.top}H${this.scaleX(x2)}V${this.bottom}H${this.scaleX(x1)}Z`;
    return h("path", { class: className, d });
  }

  /** Draw text near a point, shifted horizontally to stay inside the frame. */
  drawLabel(text, x, y, { anchor = "middle", dx = 0, dy = 0, className = "" } = {}) {
    const width = MEAN_CHARACTER_PIXELS * text.length;
    const offset = { start: 0, middle: width / 2, end: width }[anchor];
    const left = clamp(this.scaleX(x) + dx - offset, this.left + 4, this.right - width - 4);
    const position = { x: left + offset, y: this.scaleY(y) + dy, "text-anchor": anchor };
    return h("text", { class: `label ${className}`, ...position }, text);
  }

  #tracePath(points) {
    return points
      .map(([x, y], index) => `${index ? "L" : "M"}${this.scaleX(x)} ${this.scaleY(y)}`)
      .join("");
  }
}

const normalize = ({ low, high }, value) => (value - low) / (high - low);
const interpolate = ({ low, high }, fraction) => low + fraction * (high - low);
const roundPixel = (value) =>
  Math.round(10 * clamp(value, -MAX_PIXEL_COORDINATE, MAX_PIXEL_COORDINATE)) / 10;

export function truncateText(text, maxPixels) {
  const maxLength = Math.max(8, Math.floor(maxPixels / MEAN_CHARACTER_PIXELS));
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
}

/** Format a standardised coordinate in the column's original units. */
export function formatCoordinate({ center = 0, scale = 1 }, value) {
  const original = center + scale * value;
  const isInteger = Math.abs(original) >= 1000 && Math.abs(original) < 1e7;
  return typeset(isInteger ? Math.round(original) : Number(original.toPrecision(3)));
}

function Axes(frame) {
  const { xAxis, yAxis, left, right, top, bottom } = frame;
  const xTicks = computeTicks(xAxis, frame.width / 64).map(([x, text]) => [frame.scaleX(x), text]);
  const yTicks = computeTicks(yAxis, frame.height / 44).map(([y, text]) => [frame.scaleY(y), text]);
  const gridLines = [
    ...xTicks.map(([x]) => `M${x} ${top}V${bottom}`),
    ...yTicks.map(([y]) => `M${left} ${y}H${right}`),
  ];
  const rotation = `translate(10 ${(top + bottom) / 2}) rotate(-90)`;
  return [
    h("path", { d: gridLines.join("") }),
    h("text", { x: (left + right) / 2, y: bottom + 35 }, truncateText(xAxis.title, right)),
    h("text", { transform: rotation }, truncateText(yAxis.title, bottom)),
    xTicks.map(([x, text]) => h("text", { x, y: bottom + 16 }, text)),
    yTicks.map(([y, text]) => h("text", { x: left - 6, y: y + 4, class: "y-tick" }, text)),
  ];
}

/** Return about `count` ticks at round values in the original units, each [coordinate, text]. */
function computeTicks({ low, high, center = 0, scale = 1, ticks, transform = Number }, count) {
  if (ticks) return ticks.map((tick) => [transform(tick), typeset(tick)]);
  const targetStep = (scale * (high - low)) / Math.max(count, 2);
  const power = 10 ** Math.floor(Math.log10(targetStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * targetStep);
  const first = Math.ceil((center + scale * low) / step);
  const length = Math.floor((center + scale * high) / step) - first + 1;
  const { format } = new Intl.NumberFormat("en", {
    notation: step >= 1000 ? "compact" : "standard",
    maximumSignificantDigits: 12,
    useGrouping: false,
  });
  return Array.from({ length }, (_, index) => (first + index) * step).map((value) => [
    (value - center) / scale,
    typeset(format(value)),
  ]);
}
