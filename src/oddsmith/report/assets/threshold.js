// The threshold slider. It snaps to the thresholds in `curve`, at which the counts are exact.

const slider = document.querySelector("#threshold");
const resetButton = document.querySelector("#reset");
const thresholdOutput = document.querySelector("#threshold-value");
const ruleThresholdText = thresholdOutput.textContent;
const { thresholds, positions, truePositives, falsePositives, ruleIndex } = curve;
const KEY_DIRECTIONS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
let currentIndex = ruleIndex;
let animationFrame;

/** Return [tn, fp, fn, tp]. */
function getConfusion(index) {
  if (index === ruleIndex) return curve.ruleConfusion;
  const [tp, fp] = [truePositives[index], falsePositives[index]];
  return [falsePositives[0] - fp, fp, truePositives[0] - tp, tp];
}

function computeMetrics(confusion) {
  const [tn, fp, fn, tp] = confusion;
  const total = tn + fp + fn + tp;
  return {
    predictedPositiveRate: (tp + fp) / total,
    recall: tp / (tp + fn),
    precision: tp / (tp + fp),
    specificity: tn / (tn + fp),
    f1: (2 * tp) / (2 * tp + fn + fp),
    accuracy: (tp + tn) / total,
    cost: curve.costs?.reduce((sum, cost, cell) => sum + cost * confusion[cell], 0) / total,
  };
}

/** Mirrors oddsmith.formatting.format_metric. */
function formatMetric(value) {
  if (Number.isNaN(value)) return "\u2013";
  const getExponent = (magnitude) => Math.floor(Math.log10(magnitude));
  let decimals = 3;
  if (value > 1) decimals = Math.max(0, 2 - getExponent(value));
  else if (value > 1e-9 && value < 0.01) decimals = 1 - getExponent(value);
  else if (1 - value > 1e-9 && 1 - value < 0.001) decimals = -getExponent(1 - value);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", digits);
}

function formatThreshold(index) {
  if (index === ruleIndex) return ruleThresholdText;
  return thresholds[index] > 1 ? "above 1" : String(thresholds[index]);
}

function moveMarkers() {
  for (const [plot, { data, layout }] of figures) {
    const [line, marker] = data.slice(-2);
    if (marker?.meta === "threshold") {
      Object.assign(marker, { x: [line.x[currentIndex]], y: [line.y[currentIndex]] });
    } else if (plot.matches(".histograms")) {
      Object.assign(layout.shapes[0], { x0: positions[currentIndex], x1: positions[currentIndex] });
    } else continue;
    if (plot.data) Plotly.react(plot, data, { ...layout, datarevision: currentIndex }, config);
  }
}

function selectThreshold(index) {
  currentIndex = index;
  const confusion = getConfusion(index);
  const metrics = computeMetrics(confusion);
  slider.value = positions[index];
  resetButton.hidden = index === ruleIndex;
  slider.ariaValueText = thresholdOutput.textContent = formatThreshold(index);
  document.querySelectorAll("[data-count]").forEach((element, cell) => {
    element.textContent = Math.round(confusion[cell]).toLocaleString("en");
  });
  for (const element of document.querySelectorAll("[data-metric]")) {
    element.textContent = formatMetric(metrics[element.dataset.metric]);
  }
  cancelAnimationFrame(animationFrame);
  animationFrame = requestAnimationFrame(moveMarkers);
}

slider.ariaValueText = ruleThresholdText;
slider.addEventListener("input", () => {
  const distances = positions.map((position) => Math.abs(position - slider.valueAsNumber));
  const nearest = distances.indexOf(Math.min(...distances));
  selectThreshold(slider.valueAsNumber === 1 ? thresholds.length - 1 : nearest);
});

// An arrow key moves to the nearest threshold that changes a prediction, however close it is.
slider.addEventListener("keydown", (event) => {
  const direction = KEY_DIRECTIONS[event.key];
  if (!direction) return;
  event.preventDefault();
  const countPositives = (index) => truePositives[index] + falsePositives[index];
  let index = currentIndex;
  while (
    index + direction in thresholds &&
    countPositives(index) === countPositives(currentIndex)
  ) {
    index += direction;
  }
  selectThreshold(index);
});

resetButton.addEventListener("click", () => {
  selectThreshold(ruleIndex);
  slider.focus();
});
