// Draws each figure from the JSON in its element's data-figure attribute, once it is displayed.

const plots = [...document.querySelectorAll(".plot")];
const figures = new Map(plots.map((plot) => [plot, JSON.parse(plot.dataset.figure)]));

// Print layout runs no scripts, so a figure needs a viewBox to scale to the paper.
function setViewBox(plot) {
  for (const svg of plot.querySelectorAll(".main-svg")) {
    const [width, height] = [svg.getAttribute("width"), svg.getAttribute("height")];
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    plot.style.setProperty("--aspect-ratio", `${width} / ${height}`);
  }
}

const isPending = (plot) => !plot.data && !plot.closest("details:not([open])");

function drawPlot(plot) {
  if (!isPending(plot)) return;
  const { data, layout } = figures.get(plot);
  Plotly.react(plot, data, layout, config);
  setViewBox(plot);
  plot.on("plotly_afterplot", () => setViewBox(plot));
}

// Yields to the event loop after each plot, so that the page stays responsive.
async function drawPendingPlots() {
  for (const plot of plots.filter(isPending)) {
    drawPlot(plot);
    await new Promise((resolve) => setTimeout(resolve));
  }
}

drawPendingPlots();
addEventListener("toggle", drawPendingPlots, { capture: true });
addEventListener("beforeprint", () => plots.forEach(drawPlot));

// In a srcdoc iframe, a fragment link resolves against the notebook's URL and would load it.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
