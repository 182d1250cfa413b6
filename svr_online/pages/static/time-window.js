/** The time range that a page's charts show, and the buttons that pan and zoom it. */
class TimeWindow {
  range = null;
  /** The name of the preset that produced `range`, or null after the user has panned or zoomed. */
  preset = null;
  bounds = [-Infinity, Infinity];

  /** `presets` maps each name to a function from the current range to a new one. Lengths are in milliseconds. */
  constructor(toolbar, { presets, defaultPreset, minLength = HOUR, maxLength = Infinity, onChange }) {
    Object.assign(this, { presets, defaultPreset, minLength, maxLength, onChange });
    const createButton = (symbol, label, from, to) =>
      createElement(
        "button",
        { ariaLabel: label, title: label, onclick: () => this.setRelativeRange(from, to) },
        symbol,
      );
    this.navigationButtons = [
      createButton("‹", "Earlier", -1, 0),
      createButton("−", "Zoom out", -0.5, 1.5),
      createButton("+", "Zoom in", 0.25, 0.75),
      createButton("›", "Later", 1, 2),
    ];
    this.presetGroup = createElement("div", {
      className: "button-group",
      role: "group",
      ariaLabel: "Time shown",
    });
    const navigationGroup = createElement(
      "div",
      { className: "button-group navigation" },
      ...this.navigationButtons,
    );
    setChildren(toolbar, this.presetGroup, navigationGroup);
  }

  applyPreset(preset = this.defaultPreset) {
    this.setRange(this.presets[preset](this.range), preset);
  }

  /** `from` and `to` are fractions of [start, end], and may be below 0 or above 1. */
  setRelativeRange(from, to, [start, end] = this.range) {
    this.setRange([start + from * (end - start), start + to * (end - start)]);
  }

  /** Clamps [start, end] to `bounds`, `minLength` and `maxLength`, and calls `onChange`. */
  setRange([start, end], preset = null) {
    const [minTime, maxTime] = this.bounds;
    const maxLength = Math.min(this.maxLength, maxTime - minTime);
    const length = Math.min(Math.max(end - start, this.minLength), maxLength);
    const from = Math.min(Math.max((start + end - length) / 2, minTime), maxTime - length);
    [this.range, this.preset] = [[from, from + length], preset];

    const isAtBound = [
      from <= minTime,
      length >= maxLength,
      length <= this.minLength,
      from + length >= maxTime,
    ];
    this.navigationButtons.forEach((button, index) => {
      button.disabled = isAtBound[index];
    });
    const options = Object.keys(this.presets).map((name) => [name, name]);
    updateChildren(
      this.presetGroup,
      ...createToggleButtons(options, preset, (name) => this.applyPreset(name)),
    );
    this.onChange();
  }
}
