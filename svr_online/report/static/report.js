// Joins the report's charts and tables: a row that is selected in any table is shown in the temperature chart.

(() => {
  const data = JSON.parse(getElement("page-data").textContent);
  const timeline = new Timeline(JSON.parse(getElement("timeline-data").textContent));
  const clock = new WallClock(data.offset_changes, { hasSeconds: timeline.stepMs % MINUTE > 0 });
  const { incidents, symbol } = data;
  const getStartTime = ({ time }) => Date.parse(time);
  let selectedRow = null;

  for (const element of document.querySelectorAll(".requires-script")) element.hidden = false;
  const logCharts = new LogCharts(data, timeline, clock);
  const periodSections = [
    ["night", "low", data.nights],
    ["day", "high", data.days],
  ].map(([noun, direction, periods]) => {
    const limit = data.limits[direction]?.times ? undefined : data.limits[direction]?.values[0];
    const options = { periods, noun, direction, limit, symbol, clock, onSelect: showRow };
    return new PeriodSection(getElement(`${noun}s`), options);
  });
  const incidentTable = new FilteredTable(getElement("incident-table"), {
    titles: ["Began", "Incident", "Outcome"],
    renderCells: (incident) => [
      createElement("button", {}, clock.formatDateTime(getStartTime(incident))),
      createElement("div", {}, ...renderIncident(incident)),
      outcomes.createBadge(incident.outcome),
    ],
    filters: { kind: { allLabel: "All kinds", formatValue: format.describeKind }, outcome: outcomes.filter },
    onSelect: showRow,
    onFilter: renderStepper,
  });
  const messageTable = new FilteredTable(getElement("message-table"), {
    titles: ["Sent", "Message", "Sound"],
    renderCells: ({ time, title, text, level, sound }) => [
      clock.formatDateTime(Date.parse(time)),
      createElement("div", {}, createElement("b", {}, title), createElement("p", {}, text)),
      createBadge(level, sound),
    ],
    filters: { sound: { allLabel: "All messages", formatValue: (sound) => sound } },
  });

  function renderIncident(incident) {
    const swatch = plot.createSwatch(incident.kind, "bar");
    return [createElement("p", {}, swatch, incident.title), createTimeline(incident, clock)];
  }

  /** Returns the incident before or after the selected row, of those that pass the table's filters. */
  function findAdjacentIncident(direction) {
    const matches = incidentTable.getMatches();
    if (matches.includes(selectedRow)) return matches[matches.indexOf(selectedRow) + direction];
    const time = selectedRow ? getStartTime(selectedRow) : -direction * Infinity;
    const isBeyond = (incident) => direction * (getStartTime(incident) - time) > 0;
    return direction > 0 ? matches.find(isBeyond) : matches.findLast(isBeyond);
  }

  function renderStepper() {
    const matches = incidentTable.getMatches();
    const index = matches.indexOf(selectedRow);
    // A button that is `disabled` would lose the keyboard's focus.
    getElement("previous-incident").ariaDisabled = String(!findAdjacentIncident(-1));
    getElement("next-incident").ariaDisabled = String(!findAdjacentIncident(1));
    const total = format.toCount(matches.length, "incident");
    setChildren(getElement("incident-position"), index < 0 ? total : `${index + 1} of ${total}`);
  }

  function renderSelection() {
    const section = periodSections.find(({ periods }) => periods.includes(selectedRow));
    const renderDetails = () => {
      if (section) return [createElement("b", {}, selectedRow.title), ...section.renderDetails(selectedRow)];
      const date = createElement("b", {}, clock.formatDateTime(getStartTime(selectedRow)));
      const heading = createElement("p", {}, date, " ", outcomes.createBadge(selectedRow.outcome));
      return [heading, ...renderIncident(selectedRow)];
    };
    setChildren(getElement("selection"), ...(selectedRow ? renderDetails() : []));
    getElement("selection").classList.toggle("period", Boolean(section));
    incidentTable.setRows(incidents, { selectedRow, emptyText: "There were none." });
    periodSections.forEach((periodSection) => periodSection.setSelection(selectedRow));
    renderStepper();
  }

  function selectRow(row) {
    selectedRow = row;
    logCharts.setSelection(row);
    renderSelection();
  }

  function showRow(row) {
    selectRow(row);
    getElement("history").scrollIntoView();
    getElement("selection").focus({ preventScroll: true });
  }

  function bindButtons() {
    const rowsByButton = {
      "previous-incident": () => findAdjacentIncident(-1),
      "next-incident": () => findAdjacentIncident(1),
      "coldest-night": () => data.nights.find((night) => night.is_extreme),
      "hottest-day": () => data.days.find((day) => day.is_extreme),
    };
    for (const [id, findRow] of Object.entries(rowsByButton)) {
      getElement(id).hidden = !findRow();
      getElement(id).onclick = () => findRow() && selectRow(findRow());
    }
    getElement("incident-position").hidden = !incidents.length;
    // Each of the verdict's counts is a link to the table, which then shows the rows that it counts.
    for (const link of document.querySelectorAll("a[data-outcome]")) {
      link.onclick = () => {
        incidentTable.setFilterValues({ ...link.dataset });
        renderStepper();
      };
    }
  }

  /** Paper has no zoom, so it gets the whole log. Charts are not redrawn during print layout, but before it. */
  function prepareForPrinting() {
    const timeWindows = [logCharts, ...periodSections].flatMap(({ timeWindow }) => timeWindow ?? []);
    const views = timeWindows.map(({ range, preset }) => [range, preset]);
    const restoreScreen = () => {
      document.documentElement.classList.remove("print-layout");
      logCharts.setSelection(selectedRow);
      timeWindows.forEach((timeWindow, index) => timeWindow.setRange(...views[index]));
      plot.redrawAll();
    };
    addEventListener("afterprint", restoreScreen, { once: true });
    document.documentElement.classList.add("print-layout");
    logCharts.setSelection(null);
    timeWindows.forEach((timeWindow) => timeWindow.applyPreset());
    plot.redrawAll();
  }

  if (timeline.bucketMinutes) {
    getElement("downsampling-notice").hidden = false;
    setChildren(
      getElement("downsampling-notice"),
      "To keep this file small, the charts over time were thinned to the lowest and the highest " +
        `reading of every ${format.toLeadTime(timeline.bucketMinutes)}. All other figures use every reading.`,
    );
  }
  messageTable.setRows(data.messages, { emptyText: "No message would have been sent." });
  renderSelection();
  bindButtons();
  addEventListener("beforeprint", prepareForPrinting);
})();
