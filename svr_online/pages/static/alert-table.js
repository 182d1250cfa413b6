/** Returns `alert.timeline` as a list. A day or a thermometer is named only where it changes. */
function createTimeline({ time: startTime, timeline, unit }, clock) {
  const createItem = ({ event, label, time, temperature, thermometer }, index) => {
    const previousTime = Date.parse(timeline[index - 1]?.time ?? startTime);
    const previousThermometer = timeline.slice(0, index).findLast((item) => item.thermometer)?.thermometer;
    const isNewThermometer = thermometer !== null && thermometer !== previousThermometer;
    const item = createElement(
      "li",
      {},
      createElement("span", { className: "caption" }, label),
      " ",
      createElement("time", { dateTime: time }, clock.formatAfter(Date.parse(time), previousTime)),
      " ",
      temperature !== null && createElement("b", {}, format.toQuantity(temperature, new Unit(unit).symbol)),
      isNewThermometer && createElement("span", { className: "caption" }, ` at “${thermometer}”`),
    );
    item.dataset.event = event;
    return item;
  };
  return createElement("ol", { className: "timeline" }, ...timeline.map(createItem));
}

/** A table of alerts with filters for kind and level. A click on a row calls `onSelect` with its alert. */
class AlertTable extends FilteredTable {
  constructor(container, { onSelect }) {
    super(container, {
      titles: ["Began", "Alert", "Level", "Notice", "Lasted"],
      renderCells: (alert) => this.#renderCells(alert),
      filters: {
        kind: { allLabel: "All kinds", formatValue: format.describeKind },
        level: { allLabel: "All levels", formatValue: (level) => level },
      },
      onSelect,
    });
  }

  static isSameAlert = (a, b) => ["time", "kind", "signal"].every((key) => a[key] === b?.[key]);

  /** Returns a range around `alert`. An active alert ends at `endTime`. */
  static getPaddedRange(alert, endTime) {
    const [start, end] = [Date.parse(alert.time), alert.ended ? Date.parse(alert.ended) : endTime];
    const padding = Math.max((end - start) / 4, 2 * HOUR);
    return [start - padding, end + padding];
  }

  static #formatNotice({ kind, time, warned, reached, ended }) {
    if (!reached) return ended && kind.startsWith("too_") ? "limit not reached" : null;
    const getLeadMinutes = (timestamp) => (Date.parse(reached) - Date.parse(timestamp)) / MINUTE;
    const [warningMinutes, watchMinutes] = [getLeadMinutes(warned), getLeadMinutes(time)];
    const parts = [
      warningMinutes > 0 && `warning ${format.toDuration(warningMinutes)}`,
      warned !== time && watchMinutes > 0 && `watch ${format.toDuration(watchMinutes)}`,
    ];
    return parts.filter(Boolean).join(",\n") || "none";
  }

  setContent({ alerts, clock, selectedAlert, emptyText }) {
    this.clock = clock;
    const selectedRow = alerts.find((alert) => AlertTable.isSameAlert(alert, selectedAlert));
    this.setRows(alerts, { selectedRow, emptyText });
  }

  #renderCells(alert) {
    const start = Date.parse(alert.time);
    return [
      createElement("button", {}, this.clock.formatDateTime(start)),
      createElement(
        "div",
        {},
        createElement("p", {}, plot.createSwatch(alert.kind, "bar"), alert.title),
        createTimeline(alert, this.clock),
      ),
      createBadge(alert.level),
      AlertTable.#formatNotice(alert),
      alert.ended ? format.toDuration((Date.parse(alert.ended) - start) / MINUTE) : "not ended",
    ];
  }
}
