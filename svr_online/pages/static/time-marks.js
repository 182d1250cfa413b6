// Builders of a TimeChart's Plotly traces, shapes and annotations. The axis y2 runs from 0 to 1.

const timeMarks = (() => {
  const { getColor } = plot;
  const BAR_HEIGHTS = { watch: 0.015, warning: 0.04, critical: 0.07 };
  /** Plotly's symbol for each `mark` that draws separate points and no line. */
  const MARKER_SYMBOLS = {
    dots: "circle",
    cross: "x",
    diamond: "diamond",
    triangle: "triangle-up",
    square: "square",
    ring: "circle-open",
    ranges: "line-ew-open",
  };
  const RANGE_PIXELS = [1.5, 14];

  /** Returns one trace from `segments`, which are arrays of [x, y], with a break between them. */
  function buildTrace(segments, style) {
    const points = segments.flatMap((segment) => [...segment, [null, null]]);
    return { x: points.map(([x]) => x), y: points.map(([, y]) => y), ...style };
  }

  const buildAreaTrace = (polygons, style) =>
    buildTrace(polygons, { mode: "none", fill: "toself", ...style });
  const buildRectangle = (start, end, height) => [
    [start, 0],
    [start, height],
    [end, height],
    [end, 0],
  ];
  const isOverlapping = ([start, end], range) => start < range[1] && end > range[0];
  const getKindColor = (kind) => getColor(kind) || getColor("other-kind");

  const isSparse = ({ mark }) => mark in MARKER_SYMBOLS;

  /** Returns a bar from `lower` to `upper` at each point, with a tick at its value. */
  function buildRangeTraces({ name, series, runs, color }, spacingPixels) {
    const [rows, { times, values, lower, upper }] = [runs.flat(), series];
    const width = Math.min(Math.max(0.7 * spacingPixels, RANGE_PIXELS[0]), RANGE_PIXELS[1]);
    const bars = rows.map((row) => [lower[row], upper[row]].map((value) => [times[row], value]));
    const marker = {
      color: getColor(color),
      size: width / Math.SQRT2,
      symbol: MARKER_SYMBOLS.ranges,
      line: { width: 2 },
    };
    return [
      buildTrace(bars, { name: "90% band", mode: "lines", line: { color: getColor("range"), width } }),
      buildTrace([rows.map((row) => [times[row], values[row]])], { name, mode: "markers", marker }),
    ];
  }

  /** Returns the traces of a line and its band. A run narrower than 2 pixels is drawn as markers. */
  function buildLineTraces({ name, series, runs, color, mark, width = 2 }, msPerPixel) {
    const getPoints = (column, rows) => rows.map((row) => [series.times[row], column[row]]);
    const bandRuns = runs.map((run) => run.filter((row) => series.lower?.[row] != null));
    const buildPolygon = (run) => [
      ...getPoints(series.upper, run),
      ...getPoints(series.lower, run).reverse(),
    ];
    const isShort = (run) =>
      isSparse({ mark }) || series.times[run.at(-1)] - series.times[run[0]] < 2 * msPerPixel;
    const dash = mark === "dotted" ? "dot" : "solid";
    const getSegments = (predicate) => runs.filter(predicate).map((run) => getPoints(series.values, run));
    return [
      mark === "band" &&
        buildAreaTrace(bandRuns.map(buildPolygon), { name: "90% band", fillcolor: getColor("band") }),
      buildTrace(
        getSegments((run) => !isShort(run)),
        { name, mode: "lines", line: { color: getColor(color), width, dash } },
      ),
      buildTrace(getSegments(isShort), {
        name,
        mode: "markers",
        marker: { color: getColor(color), size: 2 * width, symbol: MARKER_SYMBOLS[mark] },
      }),
    ].filter((trace) => trace.x?.length);
  }

  const buildGapTrace = (gaps) =>
    buildAreaTrace(
      gaps.map(([start, end]) => buildRectangle(start, end, 1)),
      {
        name: "No readings",
        yaxis: "y2",
        fillcolor: "transparent",
        fillpattern: {
          shape: "/",
          size: 7,
          solidity: 0.12,
          fgcolor: getColor("baseline"),
          bgcolor: "transparent",
        },
      },
    );

  /** Returns each level of `alert` with its start and end. The current level is open, and ends at `endTime`. */
  function getLevelIntervals(alert, endTime) {
    const times = [
      ...alert.levels.map(({ time }) => Date.parse(time)),
      alert.ended ? Date.parse(alert.ended) : endTime,
    ];
    return alert.levels.map(({ level }, index) => ({
      alert,
      level,
      start: times[index],
      end: times[index + 1],
      isOpen: !alert.ended && index === alert.levels.length - 1,
    }));
  }

  /** Returns the bars along the bottom for the alerts of `kind`. A bar's height shows its level. */
  function buildAlertBars(kind, levelIntervals, msPerPixel) {
    const rectangles = levelIntervals
      .filter(({ alert }) => alert.kind === kind)
      .map(({ start, end, level }) =>
        buildRectangle(start, Math.max(end, start + 2 * msPerPixel), BAR_HEIGHTS[level]),
      );
    return buildAreaTrace(rectangles, {
      name: format.describeKind(kind),
      yaxis: "y2",
      fillcolor: getKindColor(kind),
    });
  }

  const buildAnnotation = (text, color, position) => ({
    text,
    showarrow: false,
    font: { color, size: 12 },
    ...position,
  });
  const buildLineShape = (color, dash, position) => ({
    type: "line",
    line: { color, width: 1, dash },
    ...position,
  });

  /** Returns the [time, value] points of `limit` in `range`. `limit` is a number or a Series. */
  function getLimitPoints(limit, range) {
    if (!(limit instanceof Series)) return range.map((time) => [time, limit]);
    const [start, end] = range.map((time) => limit.findLowerBound(time));
    const points = limit.times.map((time, row) => [time, limit.values[row]]);
    return points.slice(Math.max(start - 1, 0), end + 1);
  }

  /** Returns a limit's legend entry. A label in the plot would be illegible under the lines. */
  function getLimitStyle(direction, points, symbol) {
    const values = points.map(([, value]) => value).sort((a, b) => a - b);
    const extent = new Set([values[0], values.at(-1)].map(format.toTrimmedDecimal));
    const [name, color] = direction === "low" ? ["Low", "too_cold"] : ["High", "too_hot"];
    return { name: `${name} limit ${[...extent].join(" to ")}\u00a0${symbol}`, color, mark: "dashed" };
  }

  function buildLimitTrace(direction, points, symbol) {
    const { name, color } = getLimitStyle(direction, points, symbol);
    return buildTrace([points], {
      name,
      mode: "lines",
      line: { color: getColor(color), width: 1.5, dash: "6px,4px" },
    });
  }

  /** Returns a vertical line at `time`, with `text` on the wider side of it, `row` lines from the top.
   * A negative `row` counts from the bottom. */
  function buildTimeMark(time, text, color, [start, end], row = 0) {
    const position = {
      x: time,
      yref: "paper",
      y: row < 0 ? BAR_HEIGHTS.critical : 1,
      yshift: -18 * row,
      xanchor: time < (start + end) / 2 ? "left" : "right",
      yanchor: "top",
      bgcolor: getColor("label"),
    };
    return {
      shapes: [buildLineShape(color, "dot", { yref: "paper", x0: time, x1: time, y0: 0, y1: 1 })],
      annotations: [buildAnnotation(text, color, position)],
    };
  }

  /** Returns the shading of `alert`, and a time mark for each entry of its timeline but the end. */
  function buildAlertMarks({ time, ended, kind, timeline }, endTime, clock, range) {
    const color = kind ? getKindColor(kind) : getColor("muted");
    const shading = {
      type: "rect",
      yref: "paper",
      x0: Date.parse(time),
      x1: ended ? Date.parse(ended) : endTime,
      y0: 0,
      y1: 1,
      layer: "below",
      line: { width: 0 },
      fillcolor: color,
      opacity: 0.1,
    };
    // The labels are on the side of the chart that is away from the extreme.
    const isHeat = timeline.some(({ event }) => event === "highest");
    const marks = timeline
      .filter(({ event }) => !["ended", "cleared"].includes(event))
      .map(({ label, time }) => [label.toLowerCase(), Date.parse(time)])
      .filter(([, time]) => time >= range[0] && time <= range[1])
      .map(([text, time], row) =>
        buildTimeMark(time, `${text} ${clock.formatTime(time)}`, color, range, isHeat ? -row - 1 : row + 1),
      );
    return [{ shapes: [shading] }, ...marks];
  }

  return {
    ...{
      buildLineTraces,
      buildRangeTraces,
      buildGapTrace,
      buildAlertBars,
      buildLimitTrace,
      buildTimeMark,
      buildAlertMarks,
    },
    ...{ getLevelIntervals, getLimitPoints, getLimitStyle, isOverlapping, isSparse },
  };
})();
