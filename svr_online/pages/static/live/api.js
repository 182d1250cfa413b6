// The client of the service's HTTP API.

const api = (() => {
  const TIMEOUT_MS = 8000;

  async function fetchJson(path, parameters) {
    const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  }

  /** Returns api/zones with `playback` and `zone`, which is the zone `zoneName`, the only zone, or null. */
  async function fetchSite(zoneName) {
    const [site, playback] = await Promise.all([fetchJson("zones"), fetchJson("playback")]);
    const name = site.zones.find((zone) => zone.name === zoneName || site.zones.length === 1)?.name;
    const zone = name === undefined ? null : await fetchJson("zone", { name, hours: 0 });
    return { ...site, zone, playback };
  }

  /** Returns the history of the week that ended `offsetMs` ago. */
  const fetchWeek = async (name, offsetMs) =>
    (await fetchJson("zone", { name, hours: 168, back: offsetMs / HOUR })).history;

  /** Returns {status, text}, where `text` is the service's sentence. Rejects if the body is not JSON. */
  async function postAcknowledgement(token) {
    const response = await fetch("api/acknowledge", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ token }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const { message, error } = await response.json();
    return { status: response.status, text: message ?? error };
  }

  /** Loads Plotly lazily, because it is large. A call after a failed load retries it. */
  const loadPlotly = (() => {
    const { plotly: url } = document.currentScript.dataset;
    let pendingLoad = null;
    return () => {
      pendingLoad ??= new Promise((onload, onerror) =>
        document.head.append(createElement("script", { src: url, onload, onerror })),
      ).then(plot.redrawAll, (error) => {
        pendingLoad = null;
        throw error;
      });
      return pendingLoad;
    };
  })();

  return { fetchSite, fetchWeek, postAcknowledgement, loadPlotly };
})();
