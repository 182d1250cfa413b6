/** A time series chart with a legend and a tooltip. Pointer gestures pan and zoom its TimeWindow. */
class TimeChart {
  static MIN_TICK_SPACING_PIXELS = 50;

  legend = createElement("div", { className: "legend" });
  plotElement = createElement("div", { className: "plot", ariaHidden: "true" });
  /** The visible content as last drawn, or null until Plotly has loaded. */
  view = null;

  constructor(container, timeWindow) {
    this.timeWindow = timeWindow;
    const tooltip = new Tooltip();
    const { t, r, b, l } = plot.MARGIN;
    const overlay = (this.overlay = createElement(
      "div",
      {
        className: "overlay",
        style: `inset: ${t}px ${r}px ${b}px ${l}px`,
        tabIndex: 0,
        role: "application",
        onblur: () => tooltip.hide(),
        onkeydown: (event) => {
          const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
          if (event.key === "Escape") tooltip.hide();
          if (!direction || !this.view || event.altKey) return;
          event.preventDefault();
          tooltip.showAdjacent(this.view, direction);
        },
      },
      tooltip.cursor,
    ));
    const frame = createElement("div", { className: "frame" }, tooltip.box, this.plotElement, overlay);
    setChildren(container, this.legend, frame);

    let gestureStartRange;
    addGestureListeners(overlay, {
      onHover: (x, y) => this.view && tooltip.showNearest(this.view, x, y),
      onLeave: () => tooltip.hide(),
      onStart: () => (gestureStartRange = timeWindow.range),
      onZoom: (from, to) => timeWindow.setRelativeRange(from, to, gestureStartRange),
      onSelect: (from, to) => tooltip.showCursor(from, to),
      onReset: () => timeWindow.applyPreset(),
    });
  }

  /**
   * Draws `content`, of which only `clock`, `symbol` and `lines` are required.
   *   label           what the chart shows, for a screen reader
   *   symbol, digits  the unit and the number of decimals of the values
   *   lines           an array of {name, series, color, mark, width}; `mark` is line, band, dotted,
   *                   or a key of MARKER_SYMBOLS in time-marks.js
   *   minValueSpan    the minimum span of the value axis, so that noise is not magnified
   *   limits          {low, high}, each a number, or a Series if it changes with the time
   *   gaps            [start, end] pairs
   *   alerts          episodes, as in the API and `replay --json`; `selectedAlert` is one of them
   *   endTime         the end of the active alerts, which is labelled "now" if `isLive`
   *   pointSpacing    for one point a day, the time between two; `renderReadout(time)` then describes a point
   */
  setContent({ label = "Chart", ...content }) {
    this.overlay.ariaLabel = `${label}. The left and right arrow keys read the values.`;
    plot.drawChart(this.plotElement, () => {
      this.view = this.#computeView({
        digits: 1,
        minValueSpan: 0,
        limits: {},
        gaps: [],
        alerts: [],
        ...content,
      });
      updateChildren(this.legend, ...plot.createLegend(TimeChart.#getLegendEntries(this.view)));
      return { traces: TimeChart.#buildTraces(this.view), layout: TimeChart.#buildLayout(this.view) };
    });
  }

  #computeView(content) {
    const { range } = this.timeWindow;
    const width = this.plotElement.clientWidth - plot.MARGIN.l - plot.MARGIN.r;
    const msPerPixel = (range[1] - range[0]) / width;
    const lines = [...content.lines, ...TimeChart.#buildExtremeLines(content.alerts)]
      .filter((line) => line.series.hasValuesIn(range, { isSparse: timeMarks.isSparse(line) }))
      .map((line) => ({ ...line, runs: line.series.downsampleRuns(range, width) }));
    const gaps = content.gaps.filter(
      (gap) => timeMarks.isOverlapping(gap, range) && gap[1] - gap[0] > msPerPixel,
    );
    const levelIntervals = content.alerts
      .flatMap((alert) => timeMarks.getLevelIntervals(alert, content.endTime))
      .filter(({ start, end }) => start <= range[1] && end >= range[0]);
    const kinds = [...new Set(levelIntervals.map(({ alert }) => alert.kind))];
    const valueAxis = TimeChart.#computeValueAxis(lines, content, range);
    return { ...content, range, width, msPerPixel, lines, gaps, levelIntervals, kinds, ...valueAxis };
  }

  /** Returns the extremes of the alerts that reached a limit. A line of samples can miss such a reading. */
  static #buildExtremeLines(alerts) {
    const milestones = alerts.filter(({ reached }) => reached).flatMap(({ timeline }) => timeline);
    return Object.entries({ lowest: "too_cold", highest: "too_hot" }).map(([type, color]) => {
      const extremes = milestones.filter(({ event }) => event === type);
      const points = extremes.map(({ time, temperature }) => ({
        time: Date.parse(time),
        value: temperature,
      }));
      const series = Series.fromPoints(points.sort((a, b) => a.time - b.time));
      return { name: extremes[0]?.label, series, color, mark: "dots", width: 3, isExtreme: true };
    });
  }

  /**
   * Returns {valueRange, limits}, where each limit is [direction, points]. So that the lines are not compressed,
   * a limit far from them is omitted, and a band is clipped there.
   */
  static #computeValueAxis(lines, { limits, minValueSpan }, range) {
    const getValues = (key) =>
      lines.flatMap(({ series, runs }) => runs.flat().flatMap((row) => series[key]?.[row] ?? []));
    const values = getValues("values");
    if (!values.length) return { valueRange: [0, 1], limits: [] };
    const getExtent = (numbers) => [Math.min, Math.max].map((pick) => numbers.reduce((a, b) => pick(a, b)));
    const [minValue, maxValue] = getExtent(values);
    const maxDistance = Math.max((maxValue - minValue) / 2, minValueSpan);
    const isNear = (value) => value > minValue - maxDistance && value < maxValue + maxDistance;
    const visibleLimits = Object.entries(limits)
      .filter(([, limit]) => limit != null)
      .map(([direction, limit]) => [direction, timeMarks.getLimitPoints(limit, range)])
      .filter(([, points]) => points.some(([, value]) => isNear(value)));
    const limitValues = visibleLimits.flatMap(([, points]) => points.map(([, value]) => value));
    const maxBandDistance = Math.max((maxValue - minValue) / 8, minValueSpan);
    const bandValues = [...getValues("lower"), ...getValues("upper")].map((value) =>
      Math.min(Math.max(value, minValue - maxBandDistance), maxValue + maxBandDistance),
    );
    const [low, high] = getExtent([minValue, maxValue, ...limitValues, ...bandValues]);
    const [midpoint, span] = [(low + high) / 2, Math.max(high - low, minValueSpan) || 1];
    // The lower padding is larger, for the alert bars.
    return { valueRange: [midpoint - 0.66 * span, midpoint + 0.6 * span], limits: visibleLimits };
  }

  static #getLegendEntries({ lines, limits, symbol, gaps, kinds }) {
    return [
      ...lines.filter(({ name }) => name),
      ...limits.map(([direction, points]) => timeMarks.getLimitStyle(direction, points, symbol)),
      ...(gaps.length ? [{ name: "No readings", color: "baseline", mark: "hatched" }] : []),
      ...kinds.map((kind) => ({ name: format.describeKind(kind), color: kind, mark: "bar" })),
    ];
  }

  static #buildTraces({
    lines,
    limits,
    symbol,
    gaps,
    levelIntervals,
    kinds,
    range,
    msPerPixel,
    pointSpacing,
  }) {
    const buildLineTraces = (line) =>
      line.mark === "ranges"
        ? timeMarks.buildRangeTraces(line, pointSpacing / msPerPixel)
        : timeMarks.buildLineTraces(line, msPerPixel);
    return [
      timeMarks.buildGapTrace(gaps),
      ...kinds.map((kind) => timeMarks.buildAlertBars(kind, levelIntervals, msPerPixel)),
      ...lines.toReversed().flatMap(buildLineTraces),
      ...limits.map(([direction, points]) => timeMarks.buildLimitTrace(direction, points, symbol)),
      { x: range, y: [null, null] }, // keeps the axes when there is nothing to draw
    ];
  }

  static #buildLayout(view) {
    const { clock, symbol, lines, selectedAlert, endTime, isLive, range, valueRange, width } = view;
    const isNowVisible = isLive && endTime >= range[0] && endTime <= range[1];
    const marks = [
      ...(isNowVisible ? [timeMarks.buildTimeMark(endTime, "now", plot.getColor("muted"), range)] : []),
      ...(selectedAlert ? timeMarks.buildAlertMarks(selectedAlert, endTime, clock, range) : []),
    ];
    const pointCount = view.pointSpacing ? (range[1] - range[0]) / view.pointSpacing : Infinity;
    const maxTickCount = Math.min(width / TimeChart.MIN_TICK_SPACING_PIXELS, pointCount);
    const { times, labels } = clock.computeTicks(range, maxTickCount);
    return {
      xaxis: { type: "linear", range: [...range], tickvals: times, ticktext: labels },
      yaxis: {
        range: [...valueRange],
        ticksuffix: symbol && ` ${symbol}`,
        showticksuffix: "last",
        showticklabels: lines.length > 0,
      },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false },
      shapes: marks.flatMap((mark) => mark.shapes),
      annotations: marks.flatMap((mark) => mark.annotations ?? []),
    };
  }
}
