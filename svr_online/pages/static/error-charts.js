// Charts of the mean absolute error beside that of the persistence ("no change") forecast.

const errorCharts = (() => {
  const MAX_MARKERS = 24;
  const HORIZON_UNITS = [
    ["hours ahead", 60],
    ["minutes ahead", 1],
    ["seconds ahead", 1 / 60],
  ];

  /** `scores` is an array of {x, mae, no_change_mae}, and `title` labels the x axis. */
  function drawErrors(container, symbol, scores, { title, tickStep }) {
    const lines = [
      { name: "Forecast", key: "mae", color: "forecast", mark: "line" },
      { name: "“No change”", key: "no_change_mae", color: "baseline", mark: "line" },
    ];
    if (!container.children.length) {
      const plotElement = createElement("div", { className: "plot" });
      setChildren(
        container,
        createElement("div", { className: "legend" }, ...plot.createLegend(lines)),
        plotElement,
      );
    }
    plot.drawChart(container.lastChild, () => ({
      traces: lines.map(({ name, key, color }) => ({
        name,
        x: scores.map((score) => score.x),
        y: scores.map((score) => score[key]),
        mode: scores.length > MAX_MARKERS ? "lines" : "lines+markers",
        line: { color: plot.getColor(color), width: 2 },
      })),
      layout: {
        xaxis: { dtick: tickStep },
        annotations: [
          {
            text: title,
            showarrow: false,
            xref: "paper",
            yref: "paper",
            x: 0.5,
            y: 0,
            yanchor: "top",
            yshift: -20,
          },
        ],
        yaxis: { rangemode: "tozero", ticksuffix: ` ${symbol}`, showticksuffix: "last" },
      },
    }));
  }

  /** `scores` is an array of {minutes, mae, no_change_mae}. */
  function drawByHorizon(container, symbol, scores) {
    const [title, minutes] =
      HORIZON_UNITS.find(([, minutes]) => scores.at(-1).minutes > 2 * minutes) ?? HORIZON_UNITS.at(-1);
    drawErrors(
      container,
      symbol,
      scores.map((score) => ({ ...score, x: score.minutes / minutes })),
      { title },
    );
  }

  /** `scores` has {mae, no_change_mae} for each hour of the day. */
  function drawByHour(container, symbol, scores) {
    const title = "hour that the forecast was for";
    drawErrors(
      container,
      symbol,
      scores.map((score, x) => ({ ...score, x })),
      { title, tickStep: 3 },
    );
  }

  return { drawByHorizon, drawByHour };
})();
