/** The output of `build_timeline` in timeline.py, decoded into series for the charts. */
class Timeline {
  constructor(encoded) {
    const { decodeDeltas } = Timeline;
    const { measured: target, forecasts } = Timeline.#decodeSamples(encoded, encoded.step);
    const { times, values: targetValues } = target;
    const [isMeasured, refitted] = [encoded.is_measured, encoded.refitted].map(decodeDeltas);
    const createSeries = (values) => new Series({ times, values });
    // A step with a held value has no error, but is not a gap either.
    const scoredRows = [...times.keys()].filter((row) => isMeasured[row] || targetValues[row] === null);
    const createSparseSeries = (rows, getValue) =>
      new Series({ times: rows.map((row) => times[row]), values: rows.map(getValue) });

    this.stepMs = 1000 * encoded.step;
    /** Null unless the series were downsampled. */
    this.bucketMinutes = encoded.bucket_size > 1 ? (encoded.bucket_size * encoded.step) / 60 : null;
    /** Each thermometer's raw readings, the target's first. */
    this.readings = encoded.readings.map(
      ({ times, values }) =>
        new Series({
          times: decodeDeltas(times).map((seconds) => 1000 * seconds),
          values: decodeDeltas(values),
        }),
    );
    this.forecasts = forecasts;
    this.humidity = encoded.humidity && Timeline.#decodeSamples(encoded.humidity, encoded.step);
    this.supportVectors = createSeries(
      decodeDeltas(encoded.support_vectors).map((count, row) => (targetValues[row] === null ? null : count)),
    );
    this.horizons = forecasts.map(({ values }, index) => {
      const tolerance = decodeDeltas(encoded.tolerances[index]);
      const getError = (row) => (values[row] === null ? null : targetValues[row] - values[row]);
      return {
        errors: createSparseSeries(scoredRows, getError),
        refits: createSparseSeries(
          scoredRows.filter((row) => refitted[row] && values[row] !== null),
          getError,
        ),
        tolerances: [1, -1].map((sign) => createSeries(tolerance.map((value) => value && sign * value))),
      };
    });
  }

  static decodeDeltas({ decimals, deltas }) {
    let total = 0;
    return deltas.map((delta) => (delta === null ? null : (total += delta) / 10 ** decimals));
  }

  /** Returns one quantity's `measured` series, and its `forecasts` by horizon. */
  static #decodeSamples({ steps, target, horizons }, stepSeconds) {
    const { decodeDeltas } = Timeline;
    const times = decodeDeltas(steps).map((stepIndex) => 1000 * stepSeconds * stepIndex);
    const forecasts = horizons.map((horizon) => {
      const values = decodeDeltas(horizon.forecast);
      const decodeBound = (widths, sign) =>
        decodeDeltas(widths).map((width, row) => (width === null ? null : values[row] + sign * width));
      const [lower, upper] = [decodeBound(horizon.lower_width, -1), decodeBound(horizon.upper_width, 1)];
      return new Series({ times, values, lower, upper });
    });
    return { measured: new Series({ times, values: decodeDeltas(target) }), forecasts };
  }
}
