// Converts the API's arrays to the content of a zone's charts, in the zone's display unit.

const zoneLines = (() => {
  const convertPoint = (timestamp, value, lower, upper, unit) => ({
    time: Date.parse(timestamp),
    value: unit.convertValue(value),
    lower: unit.convertValue(lower),
    upper: unit.convertValue(upper),
  });

  /**
   * Returns the readings. A step with a held value is omitted, and a step without a value is a gap.
   * If `includesNow`, the series ends with the latest reading, and then with a gap if the next is overdue.
   */
  function buildMeasuredSeries(zone, history, includesNow, unit) {
    const points = history.times
      .map((time, row) => ({ time: Date.parse(time), value: unit.convertValue(history.measured[row]) }))
      .filter((_, row) => !history.held[row]);
    if (!includesNow) return Series.fromPoints(points);
    const now = Date.parse(zone.time);
    const readingTime = now - 1000 * zone.age_seconds;
    if (zone.temperature !== null && !(readingTime <= points.at(-1)?.time))
      points.push({ time: readingTime, value: unit.convertValue(zone.temperature) });
    if (zone.overdue || zone.temperature === null) points.push({ time: now, value: null });
    return Series.fromPoints(points);
  }

  /** Returns the future `points`, preceded by the current reading unless that is missing or overdue. */
  function buildForecastSeries({ time, temperature, overdue }, points, unit) {
    const origin = { time, forecast: temperature, lower: temperature, upper: temperature };
    const futurePoints = points.filter((point) => Date.parse(point.time) > Date.parse(time));
    if (futurePoints.length && temperature !== null && !overdue) futurePoints.unshift(origin);
    return Series.fromPoints(
      futurePoints.map((point) => convertPoint(point.time, point.forecast, point.lower, point.upper, unit)),
    );
  }

  /** Returns one point per step up to the horizon, and then the hourly curve. */
  function getForecastPoints(zone) {
    const stepPoints = zone.points.filter((point) => point.ready);
    const horizonEnd = Date.parse(stepPoints.at(-1)?.time ?? zone.time);
    return [...stepPoints, ...zone.curve.filter((point) => Date.parse(point.time) > horizonEnd + HOUR / 2)];
  }

  const buildPastForecastSeries = (history, { forecast, lower, upper }, unit) =>
    Series.fromPoints(
      history.times.map((time, row) => convertPoint(time, forecast[row], lower[row], upper[row], unit)),
    );

  const buildStepSeries = ({ times }, values) => new Series({ times: times.map(Date.parse), values });

  /** Returns null unless `values` differ from the target's, which would hide them. */
  function buildThermometerLine(name, color, history, values, unit) {
    if (!values?.some((value, row) => !history.held[row] && value !== history.measured[row])) return null;
    const series = buildStepSeries(history, values.map(unit.convertValue));
    return { name, series, color, mark: "line", width: 1.2 };
  }

  /** `leadMinutes` selects the horizon of the past forecasts. */
  function buildTemperature(zone, history, includesNow, leadMinutes, unit) {
    const pastForecast =
      history.earlier.findLast(({ minutes }) => minutes <= leadMinutes) ?? history.earlier[0];
    return [
      {
        name: "Measured",
        series: buildMeasuredSeries(zone, history, includesNow, unit),
        color: "text",
        mark: "line",
      },
      {
        name: "Forecast",
        series: buildForecastSeries(zone, getForecastPoints(zone), unit),
        color: "forecast",
        mark: "band",
        width: 2.5,
      },
      {
        name: "Past forecast",
        series: buildPastForecastSeries(history, pastForecast, unit),
        color: "forecast",
        mark: "dotted",
        width: 1.2,
        leadMinutes: pastForecast.minutes,
      },
      buildThermometerLine("Coldest thermometer", "too_cold", history, history.coldest, unit),
      history.limits.high &&
        buildThermometerLine("Warmest thermometer", "too_hot", history, history.warmest, unit),
    ].filter(Boolean);
  }

  function buildHumidity(zone, history) {
    const forecastPoints = getForecastPoints(zone).map((point) => ({
      time: Date.parse(point.time),
      value: point.humidity,
      lower: point.humidity_lower,
      upper: point.humidity_upper,
    }));
    return [
      { name: "Measured", series: buildStepSeries(history, history.humidity), color: "text", mark: "line" },
      { name: "Forecast", series: Series.fromPoints(forecastPoints), color: "forecast", mark: "band" },
    ];
  }

  /** `corners` is one of `history.limits`. */
  const buildLimit = (corners, unit) =>
    corners &&
    Series.fromPoints(corners.map(({ time, value }) => convertPoint(time, value, null, null, unit)));

  return { buildTemperature, buildHumidity, buildLimit };
})();
