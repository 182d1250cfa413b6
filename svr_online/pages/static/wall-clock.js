/**
 * Formats times in the greenhouse's time zone, whatever the browser's own is.
 *
 * Times are Unix milliseconds everywhere, so that they stay monotonic when the UTC offset changes.
 * Only labels use wall-clock time.
 */
class WallClock {
  static MONTH = 30 * DAY;
  static TICK_STEPS = [
    ...[5, 15, 30].map((seconds) => 1000 * seconds),
    ...[1, 2, 5, 15, 30].map((minutes) => minutes * MINUTE),
    ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
    ...[1, 2, 4, 7, 14].map((days) => days * DAY),
    ...[1, 2, 3, 6, 12, 24, 120].map((months) => months * WallClock.MONTH),
  ];

  /** `timestamps` are ISO 8601 in ascending order. Each UTC offset applies from the first that has it. */
  constructor(timestamps, { hasSeconds = false } = {}) {
    this.hasSeconds = hasSeconds;
    this.transitions = timestamps
      .map((timestamp) => ({
        start: Date.parse(timestamp),
        offset: Date.parse(`${timestamp.slice(0, 19)}Z`) - Date.parse(timestamp),
      }))
      .filter(({ offset }, index, transitions) => offset !== transitions[index - 1]?.offset);
  }

  #getOffset(time) {
    return (this.transitions.findLast(({ start }) => start <= time) ?? this.transitions[0]).offset;
  }

  #getFields(time) {
    const [weekday, day, month, year, clock] = new Date(time + this.#getOffset(time))
      .toUTCString()
      .split(/,? /);
    return { weekday, day: +day, month, year, clock: clock.slice(0, this.hasSeconds ? 8 : 5) };
  }

  formatTime(time) {
    return this.#getFields(time).clock;
  }

  formatDate(time) {
    const { weekday, day, month } = this.#getFields(time);
    return `${weekday} ${day} ${month}`;
  }

  formatFullDate(time) {
    return `${this.formatDate(time)} ${this.#getFields(time).year}`;
  }

  formatDateTime(time) {
    const { day, month, year, clock } = this.#getFields(time);
    return `${day} ${month} ${year}, ${clock}`;
  }

  /** Omits the date if it is that of `now`, which may be NaN. */
  formatRelativeTo(time, now) {
    return now && this.formatDate(time) === this.formatDate(now)
      ? this.formatTime(time)
      : `${this.formatDate(time)}, ${this.formatTime(time)}`;
  }

  /** Like `formatRelativeTo`, but a date less than a week after `previousTime` is only a weekday. */
  formatAfter(time, previousTime) {
    const text = this.formatRelativeTo(time, previousTime);
    return time - previousTime < 6 * DAY ? text.replace(/ .*,/, "") : text;
  }

  /** Returns the first time after `start` at which the wall clock shows `hour`. */
  findNextHour(hour, start) {
    const estimate = start + DAY - ((start + this.#getOffset(start) - hour * HOUR) % DAY);
    return estimate - this.#getOffset(estimate) + this.#getOffset(start);
  }

  /** Returns {times, labels} of about `maxCount` ticks or fewer. A second line labels each new day or year. */
  computeTicks([start, end], maxCount) {
    // A label with seconds is wider, so fewer of them fit.
    const step =
      WallClock.TICK_STEPS.find((step) => (end - start) / step <= maxCount * (step < MINUTE ? 0.7 : 1)) ??
      WallClock.TICK_STEPS.at(-1);
    const monthCount = step >= WallClock.MONTH && step / WallClock.MONTH;
    const isAligned = (date) =>
      !monthCount ||
      (date.getUTCDate() === 1 && (12 * date.getUTCFullYear() + date.getUTCMonth()) % monthCount === 0);
    const [times, stride] = [[], monthCount ? DAY : step];
    for (const offset of new Set(this.transitions.map((transition) => transition.offset))) {
      for (let time = Math.ceil((start + offset) / stride) * stride - offset; time <= end; time += stride) {
        if (this.#getOffset(time) === offset && isAligned(new Date(time + offset))) times.push(time);
      }
    }
    times.sort((a, b) => a - b);
    const lines = times.map((time) => {
      const { day, month, year, clock } = this.#getFields(time);
      return step < DAY
        ? [step < MINUTE ? clock : clock.slice(0, 5), this.formatDate(time)]
        : [monthCount ? month : `${day} ${month}`, year];
    });
    // Dates on adjacent ticks would overlap, so the first is omitted.
    const wouldOverlap = (index) => step < DAY && index === 0 && lines[1] && lines[1][1] !== lines[0][1];
    const labels = lines.map(([firstLine, secondLine], index) =>
      secondLine === lines[index - 1]?.[1] || wouldOverlap(index)
        ? firstLine
        : `${firstLine}<br>${secondLine}`,
    );
    return { times, labels };
  }
}
