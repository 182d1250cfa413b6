/** Returns a TimeWindow within `range`. Its presets are "All" and those of `presetLengths` that are shorter. */
function createLogWindow(toolbar, { range, presetLengths, ...options }) {
  const centeredPresets = Object.entries(presetLengths)
    .filter(([, length]) => length < range[1] - range[0])
    .map(([name, length]) => [
      name,
      ([start, end]) => [(start + end - length) / 2, (start + end + length) / 2],
    ]);
  const presets = { ...Object.fromEntries(centeredPresets), All: () => range };
  return Object.assign(new TimeWindow(toolbar, { presets, defaultPreset: "All", ...options }), {
    bounds: range,
  });
}

/** The charts over the log's time, which share one TimeWindow and one horizon, and the charts of the errors. */
class LogCharts {
  #selectedRow = null;

  /** `data` is the output of `_build_page_data` in html_report.py. */
  constructor(data, timeline, clock) {
    Object.assign(this, { data, timeline, clock });
    this.horizonIndex = Math.max(
      data.horizon_minutes.findLastIndex((minutes) => minutes <= 60),
      0,
    );
    this.timeWindow = createLogWindow(getElement("time-window"), {
      range: data.range,
      presetLengths: { Day: DAY, Week: 7 * DAY, Month: 30 * DAY },
      minLength: Math.min(HOUR, 12 * timeline.stepMs),
      onChange: () => this.#drawTimeCharts(),
    });
    const names = ["temperature", "humidity", "tolerance", "support"];
    this.charts = Object.fromEntries(
      names.map((name) => [name, new TimeChart(getElement(`${name}-chart`), this.timeWindow)]),
    );
    this.timeWindow.applyPreset();
    this.#renderHorizon();
    errorCharts.drawByHorizon(getElement("horizon-chart"), data.symbol, data.by_horizon);
  }

  /** Zooms to `row`, an incident or a period, and marks its timeline. Null only removes the marks. */
  setSelection(row) {
    this.#selectedRow = row;
    if (row) this.timeWindow.setRange(AlertTable.getPaddedRange(row, this.data.range[1]));
    else this.#drawTimeCharts();
  }

  get #horizonText() {
    return `${format.toLeadTime(this.data.horizon_minutes[this.horizonIndex])} ahead`;
  }

  #drawTimeCharts() {
    const { clock, charts, data, timeline, horizonIndex } = this;
    const { symbol, decimals, is_air_temperature: isAirTemperature } = data;
    const { errors, refits, tolerances } = timeline.horizons[horizonIndex];
    const buildLines = (measured, forecasts) => [
      { name: "Measured", series: measured, color: "text", mark: "line", width: 1.5 },
      {
        name: `Forecast ${this.#horizonText}`,
        series: forecasts[horizonIndex],
        color: "forecast",
        mark: "band",
        width: 1,
      },
    ];
    const [measured, ...furtherReadings] = timeline.readings;
    const furtherLines = furtherReadings.map((series, index) => ({
      name: `“${data.thermometers[index + 1]}”`,
      series,
      color: "baseline",
      mark: "line",
      width: 1,
    }));
    const decodeLimit = ({ times, values }) => (times ? new Series({ times, values }) : values[0]);
    charts.temperature.setContent({
      label: "The readings and the forecasts",
      lines: [...buildLines(measured, timeline.forecasts), ...furtherLines],
      alerts: data.alerts,
      selectedAlert: this.#selectedRow,
      gaps: data.gaps,
      endTime: data.range[1],
      digits: isAirTemperature ? 1 : decimals,
      minValueSpan: isAirTemperature ? 6 : 0,
      limits: Object.fromEntries(
        Object.entries(data.limits).map(([key, limit]) => [key, decodeLimit(limit)]),
      ),
      ...{ clock, symbol },
    });
    if (timeline.humidity) {
      charts.humidity.setContent({
        label: "The humidity",
        lines: buildLines(timeline.humidity.measured, timeline.humidity.forecasts),
        limits: { high: data.humidity_limit },
        ...{ clock, symbol: "%", digits: 0, minValueSpan: 10 },
      });
    }
    charts.tolerance.setContent({
      label: "The error against Δ",
      lines: [
        { name: "Δ", series: tolerances[0], color: "watch", mark: "line", width: 1 },
        { series: tolerances[1], color: "watch", mark: "line", width: 1 },
        { name: "Refit", series: refits, color: "text", mark: "dots", width: 1 },
        { name: `Error ${this.#horizonText}`, series: errors, color: "forecast", mark: "line", width: 1 },
      ],
      ...{ clock, symbol, digits: decimals },
    });
    charts.support.setContent({
      label: "The support vectors",
      lines: [{ name: "Support vectors", series: timeline.supportVectors, color: "forecast", mark: "line" }],
      ...{ clock, symbol: "", digits: 0, minValueSpan: 10 },
    });
  }

  #renderHorizon() {
    const { data, horizonIndex } = this;
    const options = data.horizon_minutes.map((minutes, index) => [index, format.toLeadTime(minutes)]);
    const selectHorizon = (index) => {
      this.horizonIndex = index;
      this.#renderHorizon();
      this.#drawTimeCharts();
    };
    for (const toolbar of document.querySelectorAll(".horizon-selector")) {
      const buttons = createToggleButtons(options, horizonIndex, selectHorizon);
      toolbar.hidden = options.length < 2;
      updateChildren(
        toolbar,
        createParagraph("Looking ahead by", "caption"),
        createElement("div", { className: "button-group" }, ...buttons),
      );
    }
    setChildren(getElement("hour-title"), `Mean error by hour, ${this.#horizonText}`);
    errorCharts.drawByHour(getElement("hour-chart"), data.symbol, data.by_hour[horizonIndex]);
  }
}
