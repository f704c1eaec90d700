// Draws the subset of Plotly's figure JSON that Oddsmith produces, as static SVG. It replaces the
// 5 MB plotly.js in notebooks, where every output carries its own copy. It has no tooltips.

window.Plotly = (() => {
  const CHARACTER_PIXELS = 6.6;
  const LINE_PIXELS = 18;
  const NAMED_DASHES = { solid: "none", dot: "2,3", dash: "7,5" };
  const SUPERSCRIPTS = Object.fromEntries(
    [..."0123456789-."].map((c, i) => [c, "⁰¹²³⁴⁵⁶⁷⁸⁹⁻˙"[i]]),
  );
  const resizeObserver = new ResizeObserver((entries) =>
    entries.forEach(({ target }) => draw(target)),
  );

  function createNode(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.flat(Infinity).filter(Boolean));
    return node;
  }

  /** Convert Plotly's label markup to plain text. */
  function parseLabel(markup) {
    const { body } = new DOMParser().parseFromString(String(markup ?? ""), "text/html");
    for (const sup of body.querySelectorAll("sup")) {
      sup.textContent = [...sup.textContent].map((c) => SUPERSCRIPTS[c] ?? c).join("");
    }
    return body.textContent;
  }

  const createText = (x, y, text, anchor = "middle", attributes = {}) =>
    createNode("text", { x, y, "text-anchor": anchor, ...attributes }, text);

  function createPath(points, { color, width = 2, dash = "solid" } = {}, fill = "none") {
    const isDefined = (point) => point?.every(Number.isFinite);
    const d = points.map((point, i) =>
      isDefined(point) ? (isDefined(points[i - 1]) ? "L" : "M") + point : "",
    );
    const stroke = {
      stroke: color ?? "none",
      "stroke-width": width,
      "stroke-dasharray": NAMED_DASHES[dash] ?? dash,
    };
    return createNode("path", { d: d.join(""), fill, ...stroke });
  }

  function createRectangle([x1, y1], [x2, y2], fill) {
    return createPath(
      [
        [x1, y1],
        [x2, y1],
        [x2, y2],
        [x1, y2],
      ],
      {},
      fill,
    );
  }

  /** Return an axis's conversion of values to linear coordinates, its range and its ticks. */
  function resolveAxis(axis, data, name) {
    const values = data.flatMap((trace) => trace[name]).filter((value) => value !== null);
    const hasText = values.some((value) => typeof value === "string");
    const type = axis.type ?? (hasText ? "category" : "linear");
    const categories = [...new Set(values)];
    const convert = {
      category: (value) => categories.indexOf(value),
      date: (value) => Date.parse(value),
      log: Math.log10,
      linear: Number,
    }[type];
    const toCoordinate = (value) => (value === null || value === undefined ? NaN : convert(value));
    const extents = data
      .flatMap((trace) => {
        const isBarBase = trace.type === "bar" && (name === "x") === (trace.orientation === "h");
        const padding = type === "category" || (trace.type === "bar" && !isBarBase) ? 0.5 : 0;
        const limits = trace[name].flatMap((value, i) => [
          value,
          ...getErrorLimits(trace, name, i),
        ]);
        return [
          ...limits.map(toCoordinate).flatMap((c) => [c - padding, c + padding]),
          isBarBase ? 0 : NaN,
        ];
      })
      .filter(Number.isFinite);
    const [min, max] = [Math.min(...extents), Math.max(...extents)];
    const padding = type === "category" ? 0 : 0.03 * (max - min) || 1;
    const range = axis.range ?? [min - padding, max + padding];
    const ticks = computeTicks(axis, type, range, categories, toCoordinate);
    return {
      toCoordinate,
      range,
      ticks: axis.visible === false ? [] : ticks,
      title: parseLabel(axis.title?.text),
    };
  }

  function getErrorLimits(trace, name, index) {
    const { array = [], arrayminus = array } = trace[`error_${name}`] ?? {};
    const value = trace[name][index];
    return Number.isFinite(array[index]) ? [value - arrayminus[index], value + array[index]] : [];
  }

  /** Return [coordinate, text] for each tick. */
  function computeTicks(axis, type, range, categories, toCoordinate) {
    const {
      tickvals,
      ticktext = tickvals,
      tick0 = 0,
      dtick = 1,
      tickformat = "",
      ticksuffix = "",
    } = axis;
    if (tickvals) return tickvals.map((value, i) => [toCoordinate(value), parseLabel(ticktext[i])]);
    if (type === "category") {
      return categories
        .map((label, i) => [i, parseLabel(label)])
        .filter(([i]) => i % dtick === tick0);
    }
    const [low, high] = range.toSorted((a, b) => a - b);
    if (type === "date") {
      const times = [0.15, 0.5, 0.85].map((fraction) => low + fraction * (high - low));
      return times.map((time) => [time, new Date(time).toISOString().slice(0, 10)]);
    }
    const targetStep = type === "log" ? Math.max(1, (high - low) / 5) : (high - low) / 5.5;
    const power = 10 ** Math.floor(Math.log10(targetStep));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= targetStep);
    const { format } = new Intl.NumberFormat("en", {
      style: tickformat.endsWith("%") ? "percent" : "decimal",
      notation: step >= 1000 || type === "log" ? "compact" : "standard",
      maximumSignificantDigits: 10,
      useGrouping: false,
    });
    const first = Math.ceil(low / step);
    const coordinates = Array.from(
      { length: Math.floor(high / step) - first + 1 },
      (_, i) => (first + i) * step,
    );
    return coordinates.map((c) => [c, format(type === "log" ? 10 ** c : c) + ticksuffix]);
  }

  const getColor = (trace, index) =>
    [trace.marker?.color ?? trace.line?.color]
      .flat()
      .at(Array.isArray(trace.marker?.color) ? index : 0);

  /** `project(x, y)` maps coordinates to pixels. */
  function drawTrace(trace, xAxis, yAxis, project) {
    if (trace.type === "heatmap") {
      return trace.z.map((row, y) =>
        row.map((z, x) =>
          createRectangle(
            project(x - 0.5, y - 0.5),
            project(x + 0.5, y + 0.5),
            getHeatColor(trace, z),
          ),
        ),
      );
    }
    const points = trace.x.map((x, i) => [xAxis.toCoordinate(x), yAxis.toCoordinate(trace.y[i])]);
    const pixels = points.map((point) => project(...point));
    const { mode = "", fill, fillcolor } = trace;
    const base = fill === "tozeroy" ? [project(points.at(-1)[0], 0), project(points[0][0], 0)] : [];
    const marks = points.map(([x, y], i) => {
      if (!Number.isFinite(x + y)) return null;
      const half = ((Array.isArray(trace.width) ? trace.width[i] : trace.width) ?? 0.8) / 2;
      const corners =
        trace.orientation === "h"
          ? [project(0, y - half), project(x, y + half)]
          : [project(x - half, 0), project(x + half, y)];
      const [cx, cy] = pixels[i];
      const xLimits = getErrorLimits(trace, "x", i).map((limit) =>
        project(xAxis.toCoordinate(limit), y),
      );
      const yLimits = getErrorLimits(trace, "y", i).map((limit) =>
        project(x, yAxis.toCoordinate(limit)),
      );
      const style = {
        color: (trace.error_x ?? trace.error_y)?.color ?? getColor(trace, i),
        width: 1.5,
      };
      return [
        trace.type === "bar" && createRectangle(...corners, getColor(trace, i)),
        [xLimits, yLimits].map((limits) => limits.length && createPath(limits, style)),
        mode.includes("markers") &&
          createNode("circle", {
            cx,
            cy,
            r: (trace.marker?.size ?? 6) / 2,
            fill: getColor(trace, i),
          }),
      ];
    });
    return [
      fill &&
        createPath(
          [...pixels, ...base].filter((pixel) => pixel.every(Number.isFinite)),
          {},
          fillcolor,
        ),
      mode.includes("lines") && createPath(pixels, trace.line),
      marks,
    ];
  }

  /** A diverging scale that is transparent at 0. */
  function getHeatColor({ colorscale, zmax }, z) {
    const [, color] = colorscale.at(z < 0 ? 0 : -1);
    return `color-mix(in srgb, ${color} ${Math.min(100, (100 * Math.abs(z)) / zmax)}%, transparent)`;
  }

  /** Return the legend's nodes and its height. A heat map's legend is its color bar's ticks. */
  function drawLegend(data, width) {
    const entries = data.flatMap((trace) => {
      if (trace.type === "heatmap") {
        const { tickvals, ticktext } = trace.colorbar;
        return tickvals.map((z, i) => [ticktext[i], { color: getHeatColor(trace, z), width: 10 }]);
      }
      const style = trace.mode?.includes("lines")
        ? trace.line
        : { color: getColor(trace, 0), width: 8 };
      return trace.showlegend ? [[trace.name, style]] : [];
    });
    let [x, y] = [8, 0];
    const nodes = entries.map(([name, style]) => {
      const text = parseLabel(name);
      const entryWidth = 30 + CHARACTER_PIXELS * text.length;
      if (!y || x + entryWidth > width) [x, y] = [8, y + LINE_PIXELS];
      const swatch = createPath(
        [
          [x, y - 8],
          [x + 16, y - 8],
        ],
        style,
      );
      x += entryWidth;
      return [swatch, createText(x - entryWidth + 20, y - 4, text, "start")];
    });
    return [nodes, y];
  }

  function draw(element) {
    const { data, layout, clientWidth: width, clientHeight: height } = element;
    const [xAxis, yAxis] = ["x", "y"].map((name) => resolveAxis(layout[`${name}axis`], data, name));
    const [legend, legendHeight] = drawLegend(data, width);
    const measureLabels = ({ ticks }) =>
      CHARACTER_PIXELS * Math.max(0, ...ticks.map(([, text]) => text.length));
    const isRotated = layout.xaxis.tickangle === -90;
    const left = 11 + measureLabels(yAxis) + (yAxis.title ? LINE_PIXELS : 0);
    const [right, top, bottom] = [
      width - 11,
      legendHeight + 8,
      height - (isRotated ? 8 + measureLabels(xAxis) : 22) - (xAxis.title ? LINE_PIXELS : 0),
    ];
    const scale = ({ range: [low, high] }, start, end, value) =>
      start + ((end - start) * (value - low)) / (high - low);
    const project = (x, y) => [scale(xAxis, left, right, x), scale(yAxis, bottom, top, y)];
    const drawGridLine = (axis, coordinate, points) => {
      const color = axis.zeroline && coordinate === 0 ? axis.zerolinecolor : axis.gridcolor;
      return axis.showgrid !== false && createPath(points, { color, width: 1 });
    };
    const bounds = { x: left, y: top, width: right - left, height: bottom - top };
    const children = [
      xAxis.ticks.map(([coordinate, text]) => {
        const [x] = project(coordinate, 0);
        return [
          drawGridLine(layout.xaxis, coordinate, [
            [x, top],
            [x, bottom],
          ]),
          isRotated
            ? createText(-bottom - 5, x + 4, text, "end", { transform: "rotate(-90)" })
            : createText(x, bottom + 15, text),
        ];
      }),
      yAxis.ticks.map(([coordinate, text]) => {
        const [, y] = project(0, coordinate);
        return [
          drawGridLine(layout.yaxis, coordinate, [
            [left, y],
            [right, y],
          ]),
          createText(left - 5, y + 4, text, "end"),
        ];
      }),
      createText((left + right) / 2, height - 5, xAxis.title),
      createText(-(top + bottom) / 2, 11, yAxis.title, "middle", { transform: "rotate(-90)" }),
      createNode(
        "svg",
        { ...bounds, viewBox: Object.values(bounds).join(" ") },
        data.map((trace) => drawTrace(trace, xAxis, yAxis, project)),
      ),
      (layout.shapes ?? []).map(({ x0, x1, y0, y1, xref, yref, line }) => {
        const locate = (x, y) => [
          xref === "paper" ? left + x * (right - left) : project(xAxis.toCoordinate(x), 0)[0],
          yref === "paper" ? bottom + y * (top - bottom) : project(0, yAxis.toCoordinate(y))[1],
        ];
        return createPath([locate(x0, y0), locate(x1, y1)], line);
      }),
      legend,
    ];
    const style = "display: block; overflow: visible; font-size: 12px; fill: var(--muted)";
    element.replaceChildren(
      createNode("svg", { class: "main-svg", width, height, style }, children),
    );
  }

  return {
    react(element, data, layout) {
      Object.assign(element, { data, layout, on() {} });
      draw(element);
      resizeObserver.observe(element);
    },
  };
})();
