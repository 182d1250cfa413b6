// Polls the service and renders the live page. If a poll fails, the page is marked as stale.

(() => {
  const [POLL_INTERVAL_MS, FAST_POLL_INTERVAL_MS] = [5000, 1000];
  const SEVERITY_ORDER = ["critical", "warning", "watch", "unknown", "notice", "ok"];
  const historyView = new HistoryView();
  const acknowledgementPanel = new AcknowledgementPanel(pollService);
  let [site, responseTime, pollTimer, latestRequest] = [];

  /** Only the icon shows `severity`, because a bookmark would keep an outdated title. */
  function setTitle(name, severity) {
    document.title = `${name} · svr-online`;
    updateChildren(getElement("name"), name);
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="${plot.getColor(severity) || "gray"}"/></svg>`;
    getElement("icon").href = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  }

  function renderOverview({ zones }) {
    // The service sorts by alert. This stable sort also orders the zones without an alert by their severity.
    const getRank = ({ display }) => SEVERITY_ORDER.indexOf(display.severity);
    const sortedZones = zones.toSorted((a, b) => getRank(a) - getRank(b));
    setTitle("All zones", sortedZones[0]?.display.severity);
    updateChildren(getElement("zones"), ...sortedZones.map(summary.renderTile));
  }

  function renderZone({ zone, zones }) {
    const alarmCount = zones.filter(
      ({ name, level }) => name !== zone.name && ["warning", "critical"].includes(level),
    ).length;
    setTitle(zone.name, zone.display.severity);
    updateChildren(
      getElement("back"),
      `‹ All zones${alarmCount ? `: ${format.toCount(alarmCount, "other")} in alarm` : ""}`,
    );
    getElement("back").classList.toggle("has-alarms", alarmCount > 0);
    summary.renderSections(zone.display);
    renderDetails(zone);
    historyView.setZone(zone);
    api
      .loadPlotly()
      .then(
        () => "",
        () => "The chart could not be fetched. Trying again.",
      )
      .then((text) => updateChildren(getElement("chart-error"), text));
  }

  /** `connectionError` is the message to show if the last poll failed. */
  function renderPage(connectionError) {
    document.body.classList.toggle("stale", Boolean(connectionError));
    const errorMessages = connectionError ? [connectionError] : site.problems;
    updateChildren(getElement("service-errors"), ...errorMessages.map((text) => createParagraph(text)));
    if (!site) return;
    const { zone, zones, playback, credit } = site;
    const time = (zone ?? zones.find(({ time }) => time))?.time;
    const [now, clock] = time ? [Date.parse(time), new WallClock([time])] : [];
    updateChildren(getElement("time"), now ? `${clock.formatDate(now)}, ${clock.formatTime(now)}` : "");
    updateChildren(getElement("playback"), playback?.text);
    const requestedName = getFragmentParameters().get("zone");
    updateChildren(
      getElement("unknown-zone"),
      requestedName && !zones.some(({ name }) => name === requestedName)
        ? `There is no zone “${requestedName}”. It may have been renamed or removed.`
        : null,
    );
    if (credit)
      Object.assign(getElement("credit"), { href: credit.url, textContent: credit.text, hidden: false });
    getElement("zones").hidden = Boolean(zone);
    getElement("zone").hidden = !zone;
    getElement("back").hidden = !zone || zones.length === 1;
    acknowledgementPanel.setZones(zone ? [zone] : zones);
    (zone ? renderZone : renderOverview)(site);
  }

  /** An all-clear holds only while the service answers. An alert stays, since it may still stand. */
  function withdrawAllClear({ display }) {
    if (["ok", "notice"].includes(display.severity))
      Object.assign(display, { severity: "unknown", headline: "Out of date" });
  }

  async function pollService() {
    clearTimeout(pollTimer);
    const zoneName = getFragmentParameters().get("zone");
    const request = (latestRequest = api.fetchSite(zoneName).catch(() => null));
    const response = await request;
    if (request !== latestRequest) return;
    const isPlaying = response?.playback && !response.playback.ended;
    pollTimer = setTimeout(pollService, !site || isPlaying ? FAST_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
    if (!response) {
      const ageSentence = site
        ? ` What you see is about ${format.toDuration(Math.ceil((Date.now() - responseTime) / MINUTE))} old.`
        : "";
      [site?.zone, ...(site?.zones ?? [])].filter(Boolean).forEach(withdrawAllClear);
      return renderPage(`The service cannot be reached.${ageSentence} Trying again.`);
    }
    const hasZoneChanged = response.zone?.name !== site?.zone?.name;
    [site, responseTime] = [response, Date.now()];
    renderPage();
    if (hasZoneChanged) {
      // The link that was followed has been hidden, so the keyboard's position would be lost.
      getElement("name").focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", pollService);
  // Mobile browsers suspend a hidden page, so its data is stale when it becomes visible.
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    document.body.classList.add("stale");
    pollService();
  });
  pollService();
})();
