// A Plotly figure built by the report package. The 5 MB library is loaded on first use.

import { h } from "./dom.js";

let plotlyLoaded;

export function PlotlyFigure(label, { data, layout }, config) {
  async function onLayout(element) {
    await (plotlyLoaded ??= new Promise((onload) => {
      const script = document.createElement("script");
      document.head.append(Object.assign(script, { src: "plotly.js", onload }));
    }));
    if (element.isConnected) window.Plotly.react(element, data, layout, config);
  }
  return h("div", { class: "figure", role: "img", "aria-label": label }, h("div", { onLayout }));
}
