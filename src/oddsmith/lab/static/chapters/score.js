// Score to probability: one example's feature, logit, probability and loss, in four plots.

import { Button, Card, Notes, Slider, Statistics, Toolbar } from "../controls.js";
import { h } from "../dom.js";
import { Circles, jitterLabels, Markers } from "../markers.js";
import { Plot } from "../plot.js";

export { getSingleColumnMenu as getColumnMenus } from "../data_picker.js";

const UNIT_RANGE = { low: -0.12, high: 1.12, ticks: [0, 0.5, 1] };
const LABEL_AXIS = { ...UNIT_RANGE, title: "Label, y" };
const PROBABILITY_AXIS = { ...UNIT_RANGE, title: "Probability, p" };
const LIKELIHOOD_AXIS = { ...UNIT_RANGE, title: "Chance of the truth", low: -0.04, high: 1.04 };
const LOGIT_AXIS = { title: "Score, z", low: -8, high: 8, ticks: [-8, -4, 0, 4, 8] };
const LOSS_AXIS = { title: "Loss", low: -0.25, high: 5 };
const [FEATURE, LABEL, LOGIT, PROBABILITY, LIKELIHOOD, LOSS] = [0, 1, 2, 3, 4, 5]; // an example's fields
const MAX_CURVE_MARKERS = 150;

export function Stage(session) {
  const { view, controls } = session;
  if (view.fitError) return [Notes(view)];
  const lastIndex = view.examples.length - 1;
  const index = Math.min(session.settings.follow ?? view.exampleIndex, lastIndex);
  const createSetter = (name) => (value) => session.update({ [name]: value });
  const text = `${index + 1} of ${lastIndex + 1}`;
  return [
    Toolbar(
      Slider("Weight, w", controls.w, { min: -5, max: 5, step: 0.05 }, createSetter("w")),
      Slider("Intercept, b", controls.b, { min: -10, max: 10, step: 0.05 }, createSetter("b")),
      Slider("Example", index, { min: 0, max: lastIndex }, createSetter("follow"), { text }),
      Statistics({ "Mean loss": view.meanLoss }),
      Button("Fit for me", () => session.update(view.penalizedFit)),
    ),
    h("div", { class: "columns" }, StepCards(view, createSetter("follow"))),
    Notes(view),
  ];
}

function StepCards(view, onSelect) {
  const { axes, paths, calculations } = view;
  return [
    ["An example", axes[0], LABEL_AXIS, paths.model, [FEATURE, LABEL]],
    ["Its score", axes[0], LOGIT_AXIS, paths.logit, [FEATURE, LOGIT]],
    ["Its probability", LOGIT_AXIS, PROBABILITY_AXIS, paths.sigmoid, [LOGIT, PROBABILITY]],
    ["Its loss", LIKELIHOOD_AXIS, LOSS_AXIS, paths.loss, [LIKELIHOOD, LOSS]],
  ].map(([title, xAxis, yAxis, path, fields], index) => {
    const [formula, result] = calculations[index];
    const plot = StepPlot(view, { label: title, xAxis, yAxis }, path, fields, onSelect);
    const calculation = h(
      "p",
      { class: "calculation" },
      h("span", {}, formula),
      h("b", {}, result),
    );
    return Card(title, index < calculations.length - 1 && "→", plot, calculation);
  });
}

const downsample = (points) =>
  points.filter((_, index) => index % Math.ceil(points.length / MAX_CURVE_MARKERS) === 0);

function StepPlot({ examples, exampleIndex }, options, path, [xField, yField], onSelect) {
  const { xAxis, yAxis } = options;
  const points = examples.map((example) => [example[xField], example[yField], example[LABEL]]);
  const plotsLabels = yField === LABEL;
  const onClick = (clickX, clickY) => {
    const distances = points.map(([x, y]) =>
      Math.hypot((x - clickX) / (xAxis.high - xAxis.low), (y - clickY) / (yAxis.high - yAxis.low)),
    );
    onSelect(distances.indexOf(Math.min(...distances)));
  };
  return Plot({ ...options, onClick }, (frame) => {
    const example = examples[exampleIndex];
    const [x, y] = frame.clampPoint(...points[exampleIndex]);
    const markers = Markers(frame, plotsLabels ? jitterLabels(points) : downsample(points));
    return {
      clipped: [
        frame.drawLine(path, "fit"),
        h("g", { class: "faint" }, markers),
        frame.drawSegment(x, y, x, plotsLabels ? example[PROBABILITY] : yAxis.low, "projection"),
        !plotsLabels && frame.drawSegment(x, y, xAxis.low, y, "projection"),
      ],
      overlay: [Circles(frame, [[x, y]], 13, "selected"), Markers(frame, [[x, y, example[LABEL]]])],
    };
  });
}
