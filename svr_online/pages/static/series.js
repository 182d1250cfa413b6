/** A time series with ascending `times` and an optional band from `lower` to `upper`. A null value is a gap. */
class Series {
  constructor({ times, values, lower, upper }) {
    Object.assign(this, { times, values, lower, upper });
  }

  /** `points` is an array of {time, value, lower, upper}. */
  static fromPoints(points) {
    const getColumn = (key) => points.map((point) => point[key] ?? null);
    return new Series({
      times: getColumn("time"),
      values: getColumn("value"),
      lower: getColumn("lower"),
      upper: getColumn("upper"),
    });
  }

  /** Returns the first row at or after `time`, or else the row count. */
  findLowerBound(time) {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Returns the row nearest to `time`, or null if `time` is in a gap or outside the series. */
  findNearestRow(time) {
    const after = this.findLowerBound(time);
    const before = this.times[after] === time ? after : after - 1;
    if (this.values[before] == null || this.values[after] == null) return null;
    return time - this.times[before] < this.times[after] - time ? before : after;
  }

  /** Unless `isSparse`, a line that only passes through the range counts too. */
  hasValuesIn([start, end], { isSparse = false } = {}) {
    const valuesInRange = this.values.slice(this.findLowerBound(start), this.findLowerBound(end + 1));
    const isCrossing = !isSparse && this.findNearestRow(start) !== null;
    return isCrossing || valuesInRange.some((value) => value !== null);
  }

  /** [start, end] of each gap, from the value before it to the value after it or to the last time. */
  get gaps() {
    const gaps = [];
    this.values.forEach((value, row) => {
      if (value !== null) return;
      if (this.values[row - 1] !== null) gaps.push([this.times[Math.max(row - 1, 0)], null]);
      gaps.at(-1)[1] = this.times[row + 1] ?? this.times[row];
    });
    return gaps;
  }

  /**
   * Returns the rows to draw in [start, end], as one array per run without a gap. The range is split into
   * `bucketCount` buckets, each of which keeps its minimum and its maximum, so that no extreme is lost.
   */
  downsampleRuns([start, end], bucketCount) {
    const { times, values } = this;
    const runs = [];
    let bucket = null;
    for (
      let row = Math.max(this.findLowerBound(start) - 1, 0);
      row < times.length && !(times[row - 1] >= end);
      row++
    ) {
      if (values[row] === null) {
        bucket = null;
        continue;
      }
      const index = Math.floor((bucketCount * (times[row] - start)) / (end - start));
      if (!bucket) runs.push([]);
      if (bucket?.index !== index) runs.at(-1).push((bucket = { index, minRow: row, maxRow: row }));
      if (values[row] < values[bucket.minRow]) bucket.minRow = row;
      if (values[row] >= values[bucket.maxRow]) bucket.maxRow = row;
    }
    const getSortedRows = ({ minRow, maxRow }) =>
      minRow === maxRow ? [minRow] : [Math.min(minRow, maxRow), Math.max(minRow, maxRow)];
    return runs.map((run) => run.flatMap(getSortedRows));
  }
}
