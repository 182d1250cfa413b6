// Formatting of numbers and codes for display. LABELS comes from display_labels.py.

const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];

const format = (() => {
  const toInteger = (number) => number.toLocaleString("en");
  const toCount = (count, noun) => `${toInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
  const toSentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;
  const toPercent = (fraction) => `${Math.round(100 * fraction)}%`;
  const toDecimal = (value, digits = 1) => (+value.toFixed(digits)).toFixed(digits).replace("-", "−");
  /** `value` is already in the unit of `symbol`. */
  const toQuantity = (value, symbol, digits) => `${toDecimal(value, digits)}\u00a0${symbol}`;
  const toTrimmedDecimal = (value) => toDecimal(value).replace(".0", "");

  /** Returns `minutes` as "35 min", "8 h 30 min" or "3 days". */
  function toDuration(minutes) {
    if (minutes >= 2 * 1440) return `${Math.round(minutes / 1440)} days`;
    const [hours, remainder] = [Math.floor(Math.round(minutes) / 60), Math.round(minutes) % 60];
    return [hours && `${hours} h`, (remainder || !hours) && `${remainder} min`].filter(Boolean).join(" ");
  }

  /** Like `toDuration`, but in seconds if `minutes` is not a whole number. */
  const toLeadTime = (minutes) => (minutes % 1 ? `${Math.round(60 * minutes)} s` : toDuration(minutes));
  const toAge = (seconds) => (seconds < 60 ? "just now" : `${toDuration(seconds / 60)} ago`);
  const describeKind = (kind) => LABELS.kinds[kind];
  /** `alert.title` describes the alert's highest level, so a lower `level` is described by the kind alone. */
  const describeAlert = (alert, level) =>
    level === alert.level ? alert.title : `Risk: ${describeKind(alert.kind).toLowerCase()}`;
  const describeFault = (fault) => toSentence(`it ${LABELS.faults[fault]}`);
  const describeRejections = (reason, count) =>
    `${toCount(count, "reading")} ${LABELS.rejections[reason] ?? "could not be used"}.`;

  return {
    ...{
      toInteger,
      toCount,
      toSentence,
      toPercent,
      toDecimal,
      toQuantity,
      toTrimmedDecimal,
      toDuration,
      toLeadTime,
      toAge,
    },
    ...{ describeKind, describeAlert, describeFault, describeRejections },
  };
})();

/** A temperature unit. Its methods take °C, which is the API's unit. */
class Unit {
  static DEFINITIONS = { C: ["°C", 1, 0], F: ["°F", 1.8, 32], K: ["K", 1, 273.15] };

  constructor(name) {
    [this.symbol, this.scale, this.offset] = Unit.DEFINITIONS[name];
  }

  convertValue = (celsius) => (celsius == null ? null : celsius * this.scale + this.offset);
  convertDifference = (celsius) => (celsius == null ? null : celsius * this.scale);
  formatValue = (celsius) => `${format.toDecimal(this.convertValue(celsius))}\u00a0${this.symbol}`;
  /** Omits a trailing ".0", as the configuration does. */
  formatLimit = (celsius) => `${format.toTrimmedDecimal(this.convertValue(celsius))}\u00a0${this.symbol}`;
  formatDifference = (celsius, digits = 1) =>
    `${format.toDecimal(this.convertDifference(celsius), digits)}\u00a0${this.symbol}`;
}
