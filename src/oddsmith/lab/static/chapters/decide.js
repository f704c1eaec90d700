// Decide: a threshold, its confusion matrix, its metrics and its cost.

import {
  Button,
  Card,
  Group,
  Notes,
  Statistics,
  StopSlider,
  Toggle,
  Toolbar,
} from "../controls.js";
import { h } from "../dom.js";
import { PlotlyFigure } from "../plotly_figure.js";

const COST_STOPS = [1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 200, 300, 500, 1000];
const COST_LIMITS = { min: 0.001, max: 1e6 };
const CELL_CAPTIONS = [
  ["cleared", "false alarms"],
  ["missed", "caught"],
];

export const getColumnMenus = ({ controls }) => [
  {
    name: "column",
    label: "Learn from",
    value: controls.column ?? "",
    extraOptions: [["", "every column"]],
  },
];

export function Stage(session) {
  const { view, controls } = session;
  const { figures, config, metrics, classes, thresholdStops } = view;
  const createSetter = (name) => (value) => session.update({ [name]: value });
  const setThreshold = createSetter("threshold");
  return [
    Toolbar(
      StopSlider("A miss costs", controls.miss, COST_STOPS, createSetter("miss"), COST_LIMITS),
      StopSlider(
        "A false alarm costs",
        controls.alarm,
        COST_STOPS,
        createSetter("alarm"),
        COST_LIMITS,
      ),
      view.choices.source === "lesson" && Toggle("99 to 1", controls.rare, createSetter("rare")),
      Group(
        h("span", { class: "muted small" }, "Use the threshold that is"),
        Button("Best in theory", () => setThreshold(view.bayesThreshold)),
        Button("Best on these rows", () => setThreshold(view.empiricalThreshold)),
      ),
    ),
    h(
      "div",
      { class: "three-columns" },
      Card(
        "Probabilities",
        `${classes[1]} above, ${classes[0]} below`,
        PlotlyFigure(
          "Each class's probabilities, cut at the threshold",
          figures.histograms,
          config,
        ),
        StopSlider("Threshold", controls.threshold, thresholdStops, setThreshold, {
          min: 0,
          max: 1,
        }),
      ),
      Card("Decisions", "", ConfusionMatrix(view), MetricList(metrics)),
      h(
        "div",
        { class: "columns side-panels" },
        Card(
          "ROC curve",
          `AUC ${metrics.auc.value}`,
          PlotlyFigure("The ROC curve", figures.roc, config),
        ),
        Card(
          "Cost",
          `${metrics.cost.value} a row`,
          PlotlyFigure("The cost at each threshold", figures.cost, config),
        ),
      ),
    ),
    Notes(view),
  ];
}

function ConfusionMatrix({ confusion, classes }) {
  const rows = confusion.map((counts, actual) => {
    const cells = counts.map((count, predicted) =>
      h(
        "td",
        { class: actual === predicted ? "correct" : "incorrect" },
        h("span", {}, count.toLocaleString("en")),
        h("small", {}, CELL_CAPTIONS[actual][predicted]),
      ),
    );
    return h("tr", {}, h("th", { scope: "row" }, `is ${classes[actual]}`), cells);
  });
  const headers = classes.map((name) => h("th", { scope: "col" }, `says ${name}`));
  const head = h("thead", {}, h("tr", {}, h("td"), headers));
  return h("table", { class: "confusion" }, head, h("tbody", {}, rows));
}

function MetricList({ accuracy, precision, recall, f1 }) {
  return Statistics({
    Accuracy: [accuracy.value, `doing nothing: ${accuracy.baseline}`],
    Precision: [precision.value, precision.reason ?? "of those flagged are right"],
    Recall: [recall.value, "of the cases are caught"],
    F1: [f1.value, f1.reason ?? "both in one number"],
  });
}
