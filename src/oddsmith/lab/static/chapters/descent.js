// Descent: gradient descent from one starting point on two loss surfaces.

import {
  Button,
  Card,
  Group,
  Notes,
  Slider,
  Statistics,
  StopSlider,
  Toggle,
  Toolbar,
} from "../controls.js";
import { h } from "../dom.js";
import { Handle, snapToGrid } from "../handles.js";
import { Circles, jitterLabels, Markers } from "../markers.js";
import { Plot } from "../plot.js";

export { getSingleColumnMenu as getColumnMenus } from "../data_picker.js";

const RATE_STOPS = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50,
];
const LOSSES = [
  { title: "Cross-entropy", subtitle: "one bowl", className: "" },
  { title: "Squared error", subtitle: "flats and cliffs", className: "secondary" },
];
const FRAME_INTERVAL_MS = 60;
const GRID_STEP = 0.1;
const MARKED_ITERATE_COUNT = 40;

export function Stage(session) {
  const { view } = session;
  if (view.fitError) return [Notes(view)];
  const surfaces = LOSSES.map((loss, index) => SurfaceCard(session, loss, index));
  const sidePanels = h("div", { class: "columns side-panels" }, LossCard(view), FitCard(view));
  return [
    DescentToolbar(session),
    h("div", { class: "three-columns" }, surfaces, sidePanels),
    Notes(view),
  ];
}

/** Yield single steps at first, then increments that grow with the step number. */
function* generateFrames(firstStep, lastStep) {
  for (let step = firstStep; step < lastStep; step += Math.ceil((step + 1) / 25)) yield { step };
  yield { step: lastStep };
}

function DescentToolbar(session) {
  const { view, controls, isPlaying } = session;
  const seekTo = (step) => {
    session.pause();
    session.update({ step });
  };
  const getResumeStep = () => session.controls.step % view.maxSteps;
  const togglePlayback = () =>
    isPlaying
      ? session.pause()
      : session.play(generateFrames(getResumeStep(), view.maxSteps), FRAME_INTERVAL_MS);
  return Toolbar(
    Group(
      Button(isPlaying ? "Pause" : "Run", togglePlayback, { primary: true }),
      Button("Step", () => seekTo(getResumeStep() + 1)),
      Button("Rewind", () => seekTo(0)),
    ),
    Slider("Steps taken", controls.step, { min: 0, max: view.maxSteps }, seekTo),
    StopSlider("Learning rate", controls.rate, RATE_STOPS, (rate) => session.update({ rate })),
    view.choices.source === "lesson" &&
      Toggle("Classes overlap", controls.overlap, (overlap) => session.update({ overlap })),
  );
}

function SurfaceCard(session, { title, subtitle, className }, lossIndex) {
  const { parameterAxes, panels, optimum, start } = session.view;
  const [xAxis, yAxis] = parameterAxes;
  const { contours, trajectory, statistics } = panels[lossIndex];
  const setStart = (w, b) =>
    session.update({ start: [snapToGrid(w, xAxis, GRID_STEP), snapToGrid(b, yAxis, GRID_STEP)] });
  const plot = Plot({ label: `${title} by w and b`, xAxis, yAxis, onClick: setStart }, (frame) => {
    const [w, b] = trajectory.at(-1);
    const [first, last] = [frame.clampPoint(...start), frame.clampPoint(w, b)];
    const showsOptimum = lossIndex === 0 && optimum && frame.containsPoint(...optimum);
    return {
      clipped: [
        h(
          "g",
          { class: className },
          contours.map((rings) => frame.drawPolygons(rings, "contour")),
        ),
        frame.drawLine(trajectory, "trajectory"),
        Circles(frame, trajectory.slice(1, MARKED_ITERATE_COUNT), 2, "iterates"),
        showsOptimum && frame.drawLabel("bottom", ...optimum, { dy: -11 }),
        showsOptimum && Circles(frame, [optimum], 4, "optimum"),
      ],
      overlay: [
        Circles(frame, [first], 9, "start"),
        frame.drawLabel("start", ...first, { dy: start[1] > -8 ? 24 : -15 }),
        Circles(frame, [last], 5.5, "current"),
        !frame.containsPoint(w, b) &&
          frame.drawLabel("off the map", ...last, { dy: b > 0 ? 22 : -14, className: "strong" }),
      ],
      handles: Handle(frame, {
        position: start,
        getPosition: () => session.settings.start ?? start,
        steps: [GRID_STEP, GRID_STEP],
        onMove: setStart,
        tabindex: lossIndex ? -1 : 0,
        "aria-label": `Start at w = ${start[0]}, b = ${start[1]}`,
      }),
    };
  });
  const swatch = h("path", { class: `fit ${className}`, d: "M2 6h22" });
  const icon = h("svg", { class: "swatch", "aria-hidden": true }, swatch);
  return Card([icon, title], subtitle, plot, Statistics(statistics));
}

function LossCard({ panels, maxSteps }) {
  const transform = Math.log1p; // the loss changes most in the first steps
  const ticks = [0, 3, 10, 30, 100, maxSteps];
  const xAxis = { title: "Step", low: -0.1, high: transform(maxSteps), ticks, transform };
  const yAxis = { title: "Relative loss", low: 0, high: 1.08, ticks: [0, 0.5, 1] };
  const curves = panels.map(({ trajectory, maxLoss }) =>
    trajectory.map(([, , loss], step) => [transform(step), loss / (maxLoss || 1)]),
  );
  const plot = Plot({ label: "Each loss, step by step", xAxis, yAxis }, (frame) => ({
    clipped: curves.map((curve, index) => frame.drawLine(curve, `fit ${LOSSES[index].className}`)),
    overlay: Circles(
      frame,
      curves.map((curve) => curve.at(-1)),
      3.5,
      "current",
    ),
  }));
  return Card("The loss", "", plot);
}

function FitCard({ panels, axes: [xAxis], rows, points }) {
  const yAxis = { title: "Probability", low: -0.16, high: 1.16, ticks: [0, 0.5, 1] };
  const label = "The curves that the walks have reached";
  const plot = Plot({ label, xAxis, yAxis }, (frame) => ({
    clipped: [
      Markers(frame, jitterLabels([...rows, ...points])),
      panels.map(({ curve }, index) => frame.drawLine(curve, `fit ${LOSSES[index].className}`)),
    ],
  }));
  return Card("The fit so far", "", plot);
}
