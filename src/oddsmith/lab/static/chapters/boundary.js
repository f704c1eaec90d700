// Boundary: two features, each class's decision region, and a movable probe of the probabilities.

import {
  Button,
  Card,
  Group,
  Notes,
  RadioGroup,
  Statistics,
  StopSlider,
  Toggle,
} from "../controls.js";
import { h } from "../dom.js";
import { Handle, snapToGrid } from "../handles.js";
import { Circles, Legend, LegendEntry, Markers } from "../markers.js";
import { formatCoordinate, Plot } from "../plot.js";
import { PointEditor } from "../point_editor.js";

const C_STOPS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, 1000];
const THIRD_CLASS_POINTS = [
  [3.2, 2.9, 2],
  [3.9, 2.2, 2],
  [3.8, 3, 2],
];
const GRID_STEP = 0.05;

export const getColumnMenus = ({ axes }) => [
  { name: "column", label: "Across", value: axes[0].title },
  { name: "second", label: "Up", value: axes[1].title },
];

export function Stage(session) {
  const editor = new PointEditor(session);
  const { view } = session;
  const maxCode = Math.max(1, ...[...view.rows, ...view.points].map((point) => point[2]));
  const classes = view.classes.slice(0, maxCode + 1);
  const getNewClass = () => Math.min(session.controls.pen, maxCode);
  const plot = Card(
    "Where each class wins",
    Legend(classes),
    RegionPlot(session, editor, getNewClass),
  );
  const toolbar = BoundaryToolbar(session, editor, classes, getNewClass);
  const sidebar = h("div", { class: "stack" }, toolbar, ProbeCard(view));
  return [h("div", { class: "with-sidebar" }, plot, sidebar), Notes(view)];
}

function BoundaryToolbar(session, editor, classes, getNewClass) {
  const { view, controls } = session;
  const setThirdClass = (isEnabled) => {
    const others = editor.points.filter((point) => point[2] !== 2);
    editor.setPoints(
      isEnabled ? [...others, ...THIRD_CLASS_POINTS].slice(-view.maxPoints) : others,
    );
  };
  const resetPlot = () =>
    editor.setPoints(undefined, { changes: { C: undefined, probe: undefined } });
  const center = view.axes.map((axis) => snapToGrid((axis.low + axis.high) / 2, axis, GRID_STEP));
  const classOptions = classes.map((name, code) => [code, LegendEntry(code, name)]);
  return h(
    "div",
    { class: "card toolbar vertical" },
    StopSlider("Penalty: the smaller C, the stronger", controls.C, C_STOPS, (C) =>
      session.update({ C }),
    ),
    view.statistics && Statistics(view.statistics),
    view.choices.source === "lesson" && Toggle("A third class", classes.length > 2, setThirdClass),
    Group(
      h("span", { class: "muted small" }, "A click adds"),
      RadioGroup("A click adds", classOptions, getNewClass(), (pen) => session.update({ pen })),
    ),
    Group(
      editor.AddButton("Add a point", () => [...center, getNewClass()]),
      editor.RemoveButton(),
      Button("Reset", resetPlot),
    ),
  );
}

function RegionPlot(session, editor, getNewClass) {
  const { axes, regions = [], probe, classes, rows, points, isMisclassified } = session.view;
  const [xAxis, yAxis] = axes;
  const steps = [GRID_STEP, GRID_STEP];
  const onClick = (x, y) =>
    editor.addPoint([
      snapToGrid(x, xAxis, GRID_STEP),
      snapToGrid(y, yAxis, GRID_STEP),
      getNewClass(),
    ]);
  const formatPoint = ([x, y]) => `${formatCoordinate(xAxis, x)}, ${formatCoordinate(yAxis, y)}`;
  const misclassified = points.filter((_, index) => isMisclassified?.[index]);
  return Plot({ label: "The classes' regions", xAxis, yAxis, onClick }, (frame) => ({
    clipped: [
      regions.map(({ code, polygons, contours }) => {
        const fills = [polygons, ...contours].map((rings) => frame.drawPolygons(rings, "region"));
        return h("g", { class: `class-${code}` }, fills);
      }),
      regions.map(({ polygons }) => frame.drawPolygons(polygons, "border")),
      Markers(frame, rows),
    ],
    overlay: [
      Markers(frame, points, false),
      Circles(frame, misclassified, 14, "misclassified"),
      probe && Circles(frame, [frame.clampPoint(...probe)], 11, "probe"),
      probe && frame.drawLabel("?", ...frame.clampPoint(...probe), { dy: 5, className: "query" }),
    ],
    handles: [
      probe &&
        Handle(frame, {
          position: probe,
          getPosition: () => session.settings.probe ?? probe,
          steps,
          onMove: (...probe) => session.update({ probe }),
          "aria-label": `Probe at ${formatPoint(probe)}`,
        }),
      editor.Handles(frame, {
        steps,
        movePoint: (point, x, y) => [x, y, point[2]],
        describePoint: (point) => `${classes[point[2]]} at ${formatPoint(point)}`,
      }),
    ],
  }));
}

/** The class probabilities at the probe, and the equations of their logits. */
function ProbeCard({ fitError, probabilities, predictedCode, equations, classes }) {
  if (fitError) return null;
  const bars = probabilities.map(([code, probability, text]) => {
    const fill = h("i", { class: `class-${code}`, style: `width: ${100 * probability}%` });
    return h(
      "li",
      { class: code === predictedCode && "predicted" },
      LegendEntry(code, classes[code]),
      h("span", { class: "bar" }, fill),
      h("span", { class: "number" }, text),
    );
  });
  return Card(
    "At the ? mark",
    `likeliest: ${classes[predictedCode]}`,
    h("ul", { class: "probabilities" }, bars),
    equations.map(([code, text]) =>
      h("p", { class: "equation" }, LegendEntry(code, `z = ${text}`)),
    ),
  );
}
