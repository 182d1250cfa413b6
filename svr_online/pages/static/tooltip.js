/** A TimeChart's tooltip for the time under the pointer, and the cursor line that marks that time. */
class Tooltip {
  static MAX_SNAP_DISTANCE = 0.04; // as a fraction of the chart's width
  static VERTICAL_WEIGHT = 0.015; // small, so that the vertical distance only breaks near ties
  static KEY_STEP = 0.01; // as a fraction of the chart's width

  /** The time that is shown, or null. */
  time = null;
  box = createElement("div", { className: "tooltip", role: "status" });
  cursor = createElement("div", { className: "cursor", hidden: true });

  /** `view` is the chart's visible content, and `x` and `y` are fractions of its width and height. */
  showNearest(view, x, y) {
    const time = Tooltip.#findNearestTime(view, x, y);
    if (time !== null) this.#showTime(view, time);
  }

  /** Moves to the adjacent drawn point at least `KEY_STEP` away, where `direction` is −1 or 1. */
  showAdjacent(view, direction) {
    const [start, end] = view.range;
    const times = view.lines
      .flatMap(({ series, runs }) => runs.flat().map((row) => series.times[row]))
      .filter((time) => time >= start && time <= end)
      .sort((a, b) => direction * (a - b));
    const minDistance = view.pointSpacing ? 1 : Tooltip.KEY_STEP * (end - start);
    const isFarEnough = (time) => this.time === null || direction * (time - this.time) >= minDistance;
    if (times.length) this.#showTime(view, times.find(isFarEnough) ?? times.at(-1));
  }

  #showTime(view, time) {
    const [start, end] = view.range;
    const x = (time - start) / (end - start);
    setChildren(this.box, ...(view.renderReadout?.(time) ?? Tooltip.#renderReadout(view, time)));
    this.time = time;
    this.box.classList.toggle("right", x > 0.5);
    // The box is above the chart, and moves down as far as it would be outside the viewport.
    this.box.style.translate = "";
    this.box.style.translate = `0 ${Math.max(4 - this.box.getBoundingClientRect().top, 0)}px`;
    this.showCursor(x);
  }

  /** `from` and `to` are fractions of the chart's width. */
  showCursor(from, to = from) {
    this.cursor.hidden = false;
    Object.assign(this.cursor.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
  }

  hide() {
    setChildren(this.box);
    [this.time, this.cursor.hidden] = [null, true];
  }

  static #renderReadout(view, time) {
    const isInGap = view.gaps.some((gap) => timeMarks.isOverlapping(gap, [time, time]));
    const activeIntervals = view.levelIntervals.filter(
      ({ start, end, isOpen }) => start <= time && (time < end || (isOpen && time === end)),
    );
    const hasPoint = ({ series }) => series.times[series.findLowerBound(time)] === time;
    // An extreme may lie between two samples, and the nearest of them would contradict it.
    const isAtExtreme = view.lines.some((line) => line.isExtreme && hasPoint(line));
    const lines = view.lines.filter((line) => hasPoint(line) || !(isAtExtreme || timeMarks.isSparse(line)));
    return [
      createParagraph(view.clock.formatDateTime(time), "caption"),
      ...lines.map((line) => Tooltip.#renderValue(line, time, view)),
      ...view.limits.map((limit) => Tooltip.#renderMovingLimit(limit, time, view.symbol)),
      isInGap && Tooltip.#renderRow("baseline", "hatched", "No readings"),
      ...activeIntervals.map((interval) => Tooltip.#renderAlert(interval, time, view.clock)),
    ];
  }

  /** Returns the limit in force at `time`, or null if it is constant, in which case the legend states it. */
  static #renderMovingLimit([direction, points], time, symbol) {
    const index = points.findIndex(([pointTime]) => pointTime > time);
    if (index < 1 || points.every(([, value]) => value === points[0][1])) return null;
    const [[startTime, startValue], [endTime, endValue]] = points.slice(index - 1);
    const value = startValue + ((endValue - startValue) * (time - startTime)) / (endTime - startTime);
    const { name, color, mark } = timeMarks.getLimitStyle(direction, [[time, value]], symbol);
    return Tooltip.#renderRow(color, mark, name);
  }

  static #renderRow(color, mark, ...children) {
    return createElement("p", {}, plot.createSwatch(color, mark), ...children);
  }

  static #renderAlert({ alert, level, start }, time, clock) {
    const text = `${format.describeAlert(alert, level)} · since ${clock.formatRelativeTo(start, time)}`;
    return Tooltip.#renderRow(alert.kind, "bar", createBadge(level), " ", text);
  }

  static #renderValue({ name, series, color, mark }, time, { digits, symbol }) {
    const row = series.findNearestRow(time);
    if (!name || row === null) return null;
    const value = createElement("b", {}, format.toQuantity(series.values[row], symbol, digits));
    const interval =
      series.lower?.[row] != null &&
      ` (${format.toDecimal(series.lower[row], digits)} to ${format.toDecimal(series.upper[row], digits)})`;
    return Tooltip.#renderRow(color, mark, `${name} `, value, interval);
  }

  /**
   * Returns the time of the nearest drawn point within `MAX_SNAP_DISTANCE`, or else the time at `x`.
   * With `pointSpacing` there is nothing between the points, so it is the nearest at any distance, or null.
   */
  static #findNearestTime({ lines, pointSpacing, range: [start, end], valueRange: [bottom, top] }, x, y) {
    let nearest = pointSpacing
      ? { time: null, distance: Infinity }
      : { time: start + x * (end - start), distance: Tooltip.MAX_SNAP_DISTANCE };
    for (const { series, runs } of lines) {
      for (const row of runs.flat()) {
        const pointX = (series.times[row] - start) / (end - start);
        const pointY = (top - series.values[row]) / (top - bottom);
        const distance = Math.hypot(pointX - x, Tooltip.VERTICAL_WEIGHT * (pointY - y));
        if (pointX >= 0 && pointX <= 1 && distance < nearest.distance)
          nearest = { time: series.times[row], distance };
      }
    }
    return nearest.time;
  }
}
