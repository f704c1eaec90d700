// Line or curve: least squares and logistic regression fitted to the same points.

import {
  Button,
  Card,
  Group,
  Notes,
  RadioGroup,
  Statistics,
  Toggle,
  Toolbar,
} from "../controls.js";
import { h } from "../dom.js";
import { snapToGrid } from "../handles.js";
import { Circles, jitterLabels, Legend, Markers } from "../markers.js";
import { formatCoordinate, Plot, truncateText } from "../plot.js";
import { PointEditor } from "../point_editor.js";

export { getSingleColumnMenu as getColumnMenus } from "../data_picker.js";

/** The cumulative step count after each frame of one run. */
const RUN_STEPS = [1, 2, 3, 4, 5, 7, 11, 19, 35, 67, 131, 259, 515];
const FRAME_INTERVAL_MS = 300;
const LARGE_TUMOURS = [
  [10, 1],
  [11, 1],
];
const METHODS = [
  ["exact", "Exact"],
  ["descent", "Descent"],
];
const TITLES = ["A straight line", "The logistic curve"];
const Y_AXIS = { title: "Answer", low: -0.36, high: 1.42, ticks: [0, 0.5, 1] };
const INITIAL_DESCENT = { start: undefined, steps: undefined, elapsed: undefined };
const MAX_LABELED_ERRORS = 2;

export function Stage(session) {
  const editor = new PointEditor(session, () => {
    session.pause();
    return getCheckpoint(session);
  });
  const cards = TITLES.map((title, index) => FitCard(session, editor, title, index));
  return [LineToolbar(session, editor), h("div", { class: "columns" }, cards), Notes(session.view)];
}

/** Return the settings that make the displayed weights the start of any further descent. */
function getCheckpoint({ view, settings }) {
  if (settings.method !== "descent" || !settings.steps || !view.fits) return {};
  const elapsed = view.controls.elapsed + view.controls.steps;
  return { start: view.fits.map((fit) => fit.weights), steps: undefined, elapsed };
}

/** Finish a paused run, or start another from the weights that the last one reached. */
function runDescent(session) {
  const isFinished = session.settings.steps >= RUN_STEPS.at(-1);
  const checkpoint = isFinished ? getCheckpoint(session) : {};
  const completedSteps = isFinished ? 0 : (session.settings.steps ?? 0);
  const remaining = RUN_STEPS.filter((steps) => steps > completedSteps);
  session.play(
    remaining.map((steps) => ({ ...checkpoint, steps })),
    FRAME_INTERVAL_MS,
  );
}

function LineToolbar(session, editor) {
  const { view, controls, isPlaying } = session;
  const setMethod = (method) => {
    session.pause();
    session.update({ method, ...INITIAL_DESCENT });
  };
  const togglePlayback = () => (isPlaying ? session.pause() : runDescent(session));
  const newTumours = LARGE_TUMOURS.filter(
    (tumour) => !editor.points.some((point) => String(point) === String(tumour)),
  );
  const [xAxis] = view.axes;
  const center = snapToGrid((xAxis.low + xAxis.high) / 2, xAxis, 0.5);
  return Toolbar(
    Group(
      RadioGroup("Method", METHODS, controls.method, setMethod),
      controls.method === "descent" && [
        Button(isPlaying ? "Pause" : "Run", togglePlayback, {
          primary: true,
          disabled: Boolean(view.fitError),
        }),
        h("span", { class: "count" }, `step ${view.controls.elapsed + view.controls.steps}`),
      ],
    ),
    Toggle("Threshold", controls.threshold, (threshold) => session.update({ threshold })),
    Group(
      view.choices.source === "lesson" &&
        Button("Add large tumours", () => editor.setPoints([...editor.points, ...newTumours]), {
          primary: controls.method === "exact",
          disabled: !newTumours.length || editor.points.length + newTumours.length > view.maxPoints,
        }),
      editor.AddButton("Add X", () => [center, 1]),
      editor.AddButton("Add O", () => [center, 0]),
      editor.RemoveButton(),
      Button("Reset", () => editor.setPoints(undefined, { changes: INITIAL_DESCENT })),
    ),
  );
}

function FitCard({ view, controls }, editor, title, fitIndex) {
  const { axes, classes, points } = view;
  const [xAxis] = axes;
  const fit = view.fits?.[fitIndex];
  const step = view.choices.source === "lesson" ? 0.1 : 0.05;
  const createPoint = (x, y) => [snapToGrid(x, xAxis, step), Number(y >= 0.5)];
  const onClick = (x, y) => editor.addPoint(createPoint(x, y));
  const plot = Plot({ label: title, xAxis, yAxis: Y_AXIS, onClick }, (frame) => ({
    clipped: [
      h("g", {}, fit && controls.threshold && DecisionRegions(frame, fit, classes)),
      h("g", {}, fit && OutOfRangeRegions(frame, fit)),
      Markers(frame, jitterLabels(view.rows)),
      fit && frame.drawLine(fit.path, "fit"),
    ],
    overlay: [
      Markers(
        frame,
        points.map(([x, label]) => [x, label, label]),
        false,
      ),
      fit &&
        ErrorMarkers(
          frame,
          points.filter((_, index) => fit.isMisclassified[index]),
        ),
    ],
    handles: editor.Handles(frame, {
      steps: [step, 1],
      movePoint: (_, x, y) => createPoint(x, y),
      describePoint: ([x, label]) => `${classes[label]} at ${formatCoordinate(xAxis, x)}`,
      tabindex: fitIndex ? -1 : 0,
    }),
  }));
  const status = fit
    ? [h("p", { class: "equation" }, fit.equation), Statistics(fit.statistics)]
    : h("p", { class: "muted" }, "Nothing to fit yet.");
  return Card(title, Legend(classes), plot, h("div", { class: "status" }, status));
}

/** Shade and label the predicted class on each side of the cutoff. */
function DecisionRegions(frame, { cutoff, edgePredictions }, classes) {
  const { low, high } = frame.xAxis;
  const hasCutoff = edgePredictions[0] !== edgePredictions[1];
  const edges = hasCutoff ? [low, cutoff, high] : [low, high];
  const regions = edges.slice(1).map((right, side) => {
    const code = Number(edgePredictions[side]);
    const text = truncateText(`says ${classes[code]}`, frame.width / 2);
    const style = {
      anchor: side ? "end" : "start",
      dy: code ? -8 : 16,
      className: `class-${code}`,
    };
    return [
      frame.drawStrip(edges[side], right, `shade class-${code}`),
      frame.drawLabel(text, side ? high : low, code ? Y_AXIS.low : Y_AXIS.high, style),
    ];
  });
  const style = { anchor: "start", dx: 8, dy: edgePredictions[1] ? 17 : -9 };
  return [
    regions,
    frame.drawSegment(low, 0.5, high, 0.5, "guide"),
    hasCutoff && [
      frame.drawSegment(cutoff, Y_AXIS.low, cutoff, Y_AXIS.high, "cutoff"),
      frame.drawLabel(`cut-off ${formatCoordinate(frame.xAxis, cutoff)}`, cutoff, 0.5, style),
    ],
  ];
}

/** Shade where the prediction is outside [0, 1]. `crossings` holds the x at which it is 0 and 1. */
function OutOfRangeRegions(frame, { crossings, path }) {
  return crossings.map((crossing, bound) => {
    const end = path.find(([, y]) => (bound ? y > 1 : y < 0));
    if (!end || crossing === null || !frame.containsPoint(crossing, bound)) return null;
    const isRight = end[0] > crossing;
    const style = { anchor: isRight ? "end" : "start", dx: isRight ? -2 : 2, dy: bound ? -15 : 25 };
    return [
      frame.drawPolygons([[[crossing, bound], end, [end[0], bound]]], "out-of-range"),
      Circles(frame, [[crossing, bound]], 3.5, "crossing"),
      frame.drawLabel(bound ? "above 1" : "below 0", crossing, bound, {
        ...style,
        className: "warn",
      }),
    ];
  });
}

function ErrorMarkers(frame, points) {
  const style = { anchor: "end", dx: -17, dy: 4, className: "strong" };
  const labeled = points.length > MAX_LABELED_ERRORS ? [] : points;
  const labels = labeled.map(([x, y]) => frame.drawLabel("wrong", x, y, style));
  return h("g", {}, Circles(frame, points, 14, "misclassified"), labels);
}
