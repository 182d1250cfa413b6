// Renders a zone's `display` object, in which the service has decided every sentence and figure.

const summary = (() => {
  const ICONS = { ok: "✓", notice: "i", unknown: "?", watch: "!", warning: "!", critical: "!" };
  /** Keeps each number on one line with its unit, and replaces its hyphen with a minus sign. */
  const typesetNumbers = (text) =>
    text.replaceAll(/(?<=\d) (?=°|K\b|h\b|min\b)/g, "\u00a0").replaceAll(/(?<=^|\s)-(?=\d)/g, "−");
  const createCaption = (text) =>
    text && createElement("span", { className: "caption" }, typesetNumbers(text));

  function renderBanner({ severity, headline, sentences, advice }, zoneName) {
    const icon = createElement("span", { className: "status-icon", ariaHidden: "true" }, ICONS[severity]);
    const renderSentence = ({ text, caption }) =>
      createElement("p", {}, ...parseInlineCode(typesetNumbers(text)), caption && " ", createCaption(caption));
    return createElement(
      "div",
      { className: `banner ${severity}` },
      zoneName && createElement("h2", { className: "zone-name" }, zoneName),
      createElement(zoneName ? "h3" : "h2", { className: "headline" }, icon, headline),
      ...sentences.map(renderSentence),
      advice.length > 0 && createParagraph(advice.join(" "), "advice"),
    );
  }

  const renderFigure = ({ title, value, caption, severity }) =>
    createElement(
      "div",
      { className: severity ?? "" },
      createElement("dt", {}, typesetNumbers(title)),
      createElement("dd", {}, createElement("b", {}, typesetNumbers(value)), createCaption(caption)),
    );

  const renderFigures = (figures) =>
    figures.length > 0 && createElement("dl", { className: "stats" }, ...figures.map(renderFigure));

  const renderNotices = (...paragraphs) =>
    paragraphs.some(Boolean) && createElement("div", { className: "notices" }, ...paragraphs);

  const renderMessages = ({ messages }) =>
    messages.length > 0 && createParagraph(messages.join(" "), "messages");

  const renderTile = ({ name, display }) =>
    createElement(
      "a",
      { className: "tile summary", href: `#${new URLSearchParams({ zone: name })}` },
      renderBanner(display, name),
      renderFigures(display.figures.main),
      renderNotices(renderMessages(display)),
    );

  /** Fills the sections of a zone's own page. One without content is empty, which hides it. */
  function renderSections(display) {
    const { figures, notes } = display;
    updateChildren(
      getElement("summary"),
      renderBanner(display),
      renderFigures(figures.main),
      renderNotices(
        AcknowledgementPanel.renderInstructions(display),
        renderMessages(display),
        ...notes.map((text) => createParagraph(typesetNumbers(text), "caption")),
      ),
    );
    updateChildren(getElement("other-figures"), renderFigures(figures.other));
    updateChildren(
      getElement("thermometers"),
      figures.thermometers.length > 0 && createElement("h2", {}, "Thermometers"),
      renderFigures(figures.thermometers),
    );
  }

  return { renderTile, renderSections };
})();
