// The lower sections of a zone's page: the forecast's accuracy, the signals, and the model's diagnostics.

const renderDetails = (() => {
  const LISTED_MINUTES = [15, 60];
  const MIN_SCORED_NIGHTS = 3;
  const getScoredHorizons = ({ model }) =>
    model?.horizons.filter((horizon) => horizon.mae !== null && horizon.warm_up === 1) ?? [];
  /** Returns the longest horizon of `scores` within `minutes`, or else the shortest. */
  const findHorizon = (scores, minutes) => scores.findLast((score) => score.minutes <= minutes) ?? scores[0];

  function formatAccuracy(zone, unit) {
    const score = zone.forecast !== null && findHorizon(getScoredHorizons(zone), 60);
    if (!score) return "";
    const formatError = (error) => `within ${unit.formatDifference(Math.max(error, 0.1 / unit.scale))}`;
    const horizon = score.minutes === 60 ? "an hour" : format.toDuration(score.minutes);
    const { nights: nightCount, mae } = zone.model.nights;
    const nightClause =
      nightCount >= MIN_SCORED_NIGHTS ? `, and ${formatError(mae)} for the night’s low` : "";
    return `The forecast is usually ${formatError(score.mae)} ${horizon} ahead${nightClause}.`;
  }

  function renderSignals(zone, unit) {
    const formatNumber = ({ is_temperature: isTemperature, role }, value) =>
      isTemperature ? unit.formatValue(value) : `${+value.toFixed(2)}${role === "humidity" ? "%" : ""}`;
    const formatValue = (signal) =>
      signal.value === null
        ? signal.last_value !== null && `was ${formatNumber(signal, signal.last_value)}`
        : formatNumber(signal, signal.value);
    const renderState = ({ fault, overdue, age_seconds: age, rejected, dead_time_minutes: deadTime }) =>
      createElement(
        "div",
        {},
        age === null ? "never" : format.toAge(age - (age % 60)),
        (fault || overdue) && createParagraph(fault ? format.describeFault(fault) : "It is overdue.", "fault"),
        ...Object.entries(rejected).map(([reason, count]) =>
          createParagraph(format.describeRejections(reason, count), "caption"),
        ),
        deadTime > 0 && createParagraph(`It acts after ${format.toDuration(deadTime)}.`, "caption"),
      );
    // A long name wraps after its separators, and not within a word.
    const renderName = ({ name }) =>
      createElement("span", {}, ...name.split(/(?<=[_./])/).flatMap((part) => [part, createElement("wbr")]));
    return createTable(
      ["Signal", "Value", "Last read"],
      zone.signals.map((signal) => [renderName(signal), formatValue(signal), renderState(signal)]),
    );
  }

  function renderHeater({ heater, limits, tonight }, unit) {
    if (!heater) return [];
    const { health, holds_limit: holdsLimit, reason } = heater;
    const sentences = [
      health !== null && `It gives ${format.toPercent(health)} of its usual heat.`,
      holdsLimit !== null &&
        `At full power it ${holdsLimit ? "can" : "cannot"} hold ${unit.formatLimit(tonight?.limit ?? limits.low)} tonight.`,
      reason && `Not everything is known, because ${reason}.`,
    ].filter(Boolean);
    return sentences.length ? [createElement("h3", {}, "Heater"), createParagraph(sentences.join(" "))] : [];
  }

  function renderModel(zone, unit) {
    const scores = getScoredHorizons(zone);
    getElement("model").hidden = !scores.length;
    if (!scores.length) return;
    const { refits, support_vectors: supportVectors } = zone.model;
    updateChildren(
      getElement("model-summary"),
      `Mean errors of the last day, after ${format.toCount(refits, "refit")}, ` +
        `with ${format.toCount(supportVectors, "support vector")}. An error beyond Δ causes a refit.`,
    );
    const listed = new Set([...LISTED_MINUTES.map((minutes) => findHorizon(scores, minutes)), scores.at(-1)]);
    const formatError = (value) => value != null && unit.formatDifference(value, 2);
    updateChildren(
      getElement("error-table"),
      createTable(
        ["Ahead", "Error", "Δ", "In band"],
        [...listed].map((score) => [
          format.toDuration(score.minutes),
          formatError(score.mae),
          formatError(score.tolerance),
          score.coverage !== null && format.toPercent(score.coverage),
        ]),
      ),
    );
    errorCharts.drawByHorizon(
      getElement("error-chart"),
      unit.symbol,
      scores.map((score) => ({
        ...score,
        mae: unit.convertDifference(score.mae),
        no_change_mae: unit.convertDifference(score.no_change_mae),
      })),
    );
  }

  return (zone) => {
    const unit = new Unit(zone.display_unit);
    updateChildren(getElement("accuracy"), formatAccuracy(zone, unit));
    getElement("sensors").hidden = zone.state === "paused";
    updateChildren(getElement("signals"), renderSignals(zone, unit), ...renderHeater(zone, unit));
    renderModel(zone, unit);
  };
})();
