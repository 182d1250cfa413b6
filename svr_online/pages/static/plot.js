// A wrapper of Plotly that uses the style sheet's colours.
//
// Plots are static: Plotly treats a tap as a double click and has no pinch, so gestures.js handles the pointer.
// Plotly parses HTML in labels, so user-defined names are never passed to it.

const plot = (() => {
  const MARGIN = { l: 46, r: 10, t: 8, b: 38 };
  const figureBuilders = new Map();
  const resizeObserver = new ResizeObserver((entries) =>
    entries.forEach(({ target }) => redrawChart(target)),
  );

  const getColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  /** `buildFigure` returns {traces, layout}. It is called again whenever the size or the colours change. */
  function drawChart(container, buildFigure) {
    if (!figureBuilders.has(container)) resizeObserver.observe(container);
    figureBuilders.set(container, buildFigure);
    redrawChart(container);
  }

  function redrawChart(container) {
    if (!window.Plotly || !container.clientWidth) return;
    const {
      traces,
      layout: { xaxis, yaxis, ...layout },
    } = figureBuilders.get(container)();
    const axis = { gridcolor: getColor("border"), zeroline: false, ticklabelstandoff: 4, tickangle: 0 };
    Plotly.react(
      container,
      traces,
      {
        width: container.clientWidth,
        height: container.clientHeight,
        margin: { ...MARGIN, autoexpand: false },
        font: { family: getComputedStyle(container).fontFamily, size: 12, color: getColor("muted") },
        paper_bgcolor: "transparent",
        plot_bgcolor: "transparent",
        showlegend: false,
        xaxis: { ...axis, ...xaxis },
        // `showexponent` would otherwise follow `showticksuffix`, and label 80,000 as "80".
        yaxis: { ...axis, showexponent: "all", ...yaxis },
        ...layout,
      },
      { staticPlot: true },
    );
  }

  const redrawAll = () => [...figureBuilders.keys()].forEach(redrawChart);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);

  /** `entries` is an array of {name, color, mark}, where `mark` is a CSS class. */
  const createLegend = (entries) =>
    entries.map(({ name, color, mark }) => createElement("span", {}, createSwatch(color, mark), name));
  const createSwatch = (color, mark) =>
    createElement("i", { className: `swatch ${mark}`, style: `color: var(--${color}, var(--other-kind))` });

  return { MARGIN, getColor, drawChart, redrawAll, createLegend, createSwatch };
})();
