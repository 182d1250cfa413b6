/** The chart and the table of the nights' lows, or of the days' highs. */
class PeriodSection {
  /** `periods` are the rows of `serialise_periods` in period_rows.py. `limit` is a number or undefined. */
  constructor(section, { periods, noun, direction, limit, symbol, clock, onSelect }) {
    Object.assign(this, { periods, noun, direction, limit, symbol, clock });
    const columns = this.#getColumns();
    this.table = new FilteredTable(section.querySelector(".period-table"), {
      titles: Object.keys(columns),
      renderCells: (period) => Object.values(columns).map((renderCell) => renderCell(period)),
      filters: { outcome: outcomes.filter },
      formatCount: (count) => format.toCount(count, noun),
      onSelect,
    });
    this.setSelection(null);
    if (periods.length) this.#createChart(section);
  }

  /** Returns the midnight that begins the date of `period`, so that its mark is above that date's label. */
  static #getMarkTime = ({ time }) => Date.parse(`${time.slice(0, 10)}T00:00${time.slice(19)}`);

  setSelection(selectedRow) {
    this.table.setRows(this.periods, { selectedRow, emptyText: `No ${this.noun} has readings.` });
  }

  /** Returns each fact about `period` as a paragraph, for the chart's readout and for a selected period. */
  renderDetails(period) {
    const [, ...columns] = Object.entries(this.#getColumns());
    return columns.flatMap(([title, renderCell]) => {
      const cell = renderCell(period);
      return cell
        ? createElement("p", {}, createElement("span", { className: "caption" }, `${title} `), cell)
        : [];
    });
  }

  /** Returns the columns that have a value in any row, as functions from a period to its cell, by title. */
  #getColumns() {
    const { clock, direction, noun, symbol, periods } = this;
    const hasValues = (key) => periods.some((period) => period[key] != null);
    const formatHours = (hours) => (hours === null ? "unknown" : `${format.toTrimmedDecimal(hours)}\u00a0h`);
    const renderMeasured = ({ timeline: [{ time, temperature }], is_complete: isComplete }) =>
      createElement(
        "span",
        {},
        createElement("b", {}, format.toQuantity(temperature, symbol)),
        ` at\u00a0${clock.formatTime(Date.parse(time))}${isComplete ? "" : " (incomplete)"}`,
      );
    const columns = {
      [noun === "night" ? "Night of" : "Day"]: ({ time }) =>
        createElement("button", {}, clock.formatFullDate(Date.parse(time))),
      [`Forecast ${direction}`]: ({ forecast }) =>
        forecast === null ? "none" : format.toQuantity(forecast, symbol),
      "90% band": ({ lower, upper }) =>
        lower === null ? null : `${format.toDecimal(lower)} to ${format.toQuantity(upper, symbol)}`,
      Chance: hasValues("chance") && (({ chance }) => chance),
      [`Measured ${direction}`]: renderMeasured,
      "Humid hours":
        hasValues("humid_hours") &&
        (({ humid_hours: forecast, measured_humid_hours: measured }) =>
          forecast == null ? null : `${formatHours(measured)} (forecast ${formatHours(forecast)})`),
      Outcome: hasValues("outcome") && (({ outcome }) => outcomes.createBadge(outcome)),
    };
    return Object.fromEntries(Object.entries(columns).filter(([, renderCell]) => renderCell));
  }

  #createChart(section) {
    const { clock, direction, limit, periods, symbol } = this;
    const times = periods.map(PeriodSection.#getMarkTime);
    const createSeries = (subset, getPoint) =>
      Series.fromPoints(
        subset.map((period) => ({ time: PeriodSection.#getMarkTime(period), ...getPoint(period) })),
      );
    const measuredLines = Object.entries(outcomes.STYLES).map(([outcome, style]) => ({
      ...style,
      ...(outcome === "none" && { name: `Measured ${direction}` }),
      series: createSeries(
        periods.filter((period) => (period.outcome ?? "none") === outcome),
        ({ timeline: [{ temperature }] }) => ({ value: temperature }),
      ),
    }));
    const forecastLine = {
      name: `Forecast ${direction} and its 90% band`,
      series: createSeries(
        periods.filter(({ forecast }) => forecast !== null),
        ({ forecast, lower, upper }) => ({ value: forecast, lower, upper }),
      ),
      color: "forecast",
      mark: "ranges",
    };
    const renderReadout = (time) => {
      const period = periods[times.indexOf(time)];
      return [createElement("b", {}, period.title), ...this.renderDetails(period)];
    };
    const content = {
      label: `Each ${this.noun}’s ${direction}`,
      lines: [...measuredLines, forecastLine],
      limits: { [direction]: limit },
      minValueSpan: 4,
      pointSpacing: DAY,
      ...{ clock, symbol, renderReadout },
    };
    this.timeWindow = createLogWindow(section.querySelector(".time-window"), {
      range: [times[0] - DAY / 2, times.at(-1) + DAY / 2],
      presetLengths: { Month: 30 * DAY },
      minLength: 7 * DAY,
      onChange: () => chart.setContent(content),
    });
    const chart = new TimeChart(section.querySelector(".chart"), this.timeWindow);
    this.timeWindow.applyPreset();
  }
}
