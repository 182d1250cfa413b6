/** A zone's charts and alert table. It caches the week of history that contains the charts' range. */
class HistoryView {
  static WEEK = 7 * DAY;
  static MORNING_HOUR = 8;

  zone = null;
  /** {history, start, end, cacheKey}, where `end` is Infinity if the week includes the present. */
  cachedWeek = null;
  selectedAlert = null;
  leadMinutes = 60;
  #isLoading = false;

  constructor() {
    const getHorizonEnd = () =>
      this.now + (this.zone.points.length ? this.zone.horizon_minutes : 15) * MINUTE;
    this.timeWindow = new TimeWindow(getElement("time-window"), {
      presets: {
        Tonight: () => this.#getTonightRange(getHorizonEnd()),
        Day: () => [this.now - DAY, getHorizonEnd()],
        Week: () => [this.now - HistoryView.WEEK, getHorizonEnd()],
      },
      defaultPreset: "Tonight",
      maxLength: HistoryView.WEEK + DAY,
      onChange: () => this.#refreshView(),
    });
    this.chart = new TimeChart(getElement("temperature-chart"), this.timeWindow);
    this.humidityChart = new TimeChart(getElement("humidity-chart"), this.timeWindow);
    this.table = new AlertTable(getElement("alert-table"), { onSelect: (alert) => this.#selectAlert(alert) });
  }

  get now() {
    return Date.parse(this.zone.time);
  }

  /** `zone` is the response of api/zone, whose history has only the last step. */
  setZone(zone) {
    if (zone.name !== this.zone?.name) {
      [this.cachedWeek, this.selectedAlert, this.timeWindow.preset] = [
        null,
        null,
        this.timeWindow.defaultPreset,
      ];
      for (const id of ["history", "humidity", "alert-history"]) getElement(id).hidden = true;
    }
    // After a restart, `zone.time` is null until the next reading if the zone uses the payloads' timestamps.
    this.zone = { ...zone, time: zone.time ?? zone.history.times.at(-1) };
    if (!this.zone.time) return;
    this.timeWindow.bounds = [this.now - 365 * DAY, this.now + DAY];
    this.#updateRange();
  }

  /** Recomputes a preset's range for the current time. A range that the user has set is kept. */
  #updateRange() {
    if (this.timeWindow.preset) this.timeWindow.applyPreset(this.timeWindow.preset);
    else this.#refreshView();
  }

  /** Returns the range from 6 hours before the last reading to the morning, or to the forecast's end. */
  #getTonightRange(horizonEnd) {
    const { zone, now, cachedWeek } = this;
    const lastReadingTime = now - Math.min(1000 * zone.age_seconds, HistoryView.WEEK - DAY);
    const firstReadingTime = cachedWeek?.end === Infinity && Date.parse(cachedWeek.history.times[0]);
    const clock = new WallClock([zone.time, ...zone.curve.map(({ time }) => time)]);
    const morning = clock.findNextHour(HistoryView.MORNING_HOUR, now);
    const forecastEnd = Date.parse(zone.curve.at(-1)?.time ?? zone.time);
    return [
      Math.max(lastReadingTime - 6 * HOUR, firstReadingTime || 0),
      Math.max(horizonEnd, Math.min(Math.max(morning, now + 3 * HOUR), forecastEnd)),
    ];
  }

  #selectAlert(alert) {
    this.selectedAlert = alert;
    const [start, end] = AlertTable.getPaddedRange(alert, this.now);
    this.timeWindow.setRange([start, Math.min(end, start + HistoryView.WEEK)]);
    getElement("history").scrollIntoView();
  }

  #refreshView() {
    if (this.cachedWeek) this.#renderWeek();
    // A failed request is retried at the next poll.
    this.#loadWeek().catch(() => {});
  }

  /** Fetches a week if the chart's range is outside `cachedWeek`, or a new step or alert has invalidated it. */
  async #loadWeek() {
    const { WEEK } = HistoryView;
    const { zone, cachedWeek, now } = this;
    const [start, end] = this.timeWindow.range;
    const includesNow = start >= now - WEEK || end >= now;
    const cacheKey = JSON.stringify([zone.history.times, zone.history.alerts]);
    const isCached = includesNow
      ? cachedWeek?.end === Infinity && cachedWeek.cacheKey === cacheKey
      : cachedWeek?.start <= Math.max(start, end - WEEK) && cachedWeek.end >= end;
    if (isCached || this.#isLoading) return;
    const weekEnd = includesNow ? now : Math.min(Math.max(end, (start + end + WEEK) / 2), now);
    this.#isLoading = true;
    const history = await api.fetchWeek(zone.name, now - weekEnd).finally(() => {
      this.#isLoading = false;
    });
    if (zone.name === this.zone.name)
      this.cachedWeek = { history, start: weekEnd - WEEK, end: includesNow ? Infinity : weekEnd, cacheKey };
    this.#updateRange();
  }

  #drawHumidity(history, clock) {
    const lines = zoneLines.buildHumidity(this.zone, history);
    this.humidityChart.setContent({
      label: "Humidity",
      clock,
      lines,
      symbol: "%",
      digits: 0,
      minValueSpan: 20,
      limits: { high: this.zone.humidity_limit },
      gaps: lines[0].series.gaps,
      endTime: this.now,
      isLive: true,
    });
  }

  #renderWeek() {
    const { zone } = this;
    const { history, start, end } = this.cachedWeek;
    const unit = new Unit(zone.display_unit);
    const clock = new WallClock([...history.times, zone.time, ...zone.curve.map((point) => point.time)]);
    const includesNow = end === Infinity;
    const lines = zoneLines.buildTemperature(zone, history, includesNow, this.leadMinutes, unit);
    const [measured, forecast, pastForecast] = lines;
    const selectedAlert = history.alerts.find((alert) => AlertTable.isSameAlert(alert, this.selectedAlert));
    const readingCount = measured.series.values.filter((value) => value !== null).length;
    const isEmpty = includesNow && readingCount < 2 && !forecast.series.times.length;
    getElement("history").hidden = isEmpty;
    getElement("alert-history").hidden = isEmpty && !history.alerts.length;

    this.chart.setContent({
      label: "Temperature",
      clock,
      lines,
      selectedAlert,
      symbol: unit.symbol,
      minValueSpan: unit.convertDifference(6),
      limits: {
        low: zoneLines.buildLimit(history.limits.low, unit),
        high: zoneLines.buildLimit(history.limits.high, unit),
      },
      gaps: measured.series.gaps,
      alerts: history.alerts,
      endTime: this.now,
      isLive: true,
    });
    getElement("humidity").hidden = isEmpty || !history.humidity;
    if (history.humidity) this.#drawHumidity(history, clock);
    updateChildren(
      getElement("alert-history-title"),
      includesNow
        ? "Alerts of the last week"
        : `Alerts from ${clock.formatDate(start)} to ${clock.formatDate(end)}`,
    );
    const alerts = history.alerts.toReversed();
    this.table.setContent({ alerts, clock, selectedAlert, emptyText: "There were none." });
    const options = history.earlier.map(({ minutes }) => [minutes, format.toDuration(minutes)]);
    const selectLead = (minutes) => {
      this.leadMinutes = minutes;
      this.#renderWeek();
      getElement("history").scrollIntoView();
    };
    updateChildren(
      getElement("horizon-selector"),
      createParagraph("The chart’s past forecasts looked ahead by", "caption"),
      createElement(
        "div",
        { className: "button-group" },
        ...createToggleButtons(options, pastForecast.leadMinutes, selectLead),
      ),
    );
  }
}
