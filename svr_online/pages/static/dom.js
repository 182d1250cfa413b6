// DOM helpers. Strings are always inserted as text, never parsed as HTML.

/** Children that are null, undefined or false are omitted. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  setChildren(element, ...children);
  return element;
}

function setChildren(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child != null && child !== false));
}

/** Like `setChildren`, but does nothing if the markup is unchanged, and otherwise restores the focus. */
function updateChildren(parent, ...children) {
  const container = createElement("div", {}, ...children);
  if (container.innerHTML === parent.innerHTML) return;
  const getControls = () => [...parent.querySelectorAll("a, button, select, summary")];
  const focusIndex = getControls().indexOf(document.activeElement);
  setChildren(parent, ...container.childNodes);
  getControls()[focusIndex]?.focus({ preventScroll: true });
}

const getElement = (id) => document.getElementById(id);
const getFragmentParameters = () => new URLSearchParams(location.hash.slice(1));
const createParagraph = (text, className = "") => createElement("p", { className }, ...parseInlineCode(text));
const createBadge = (level, text = level) => createElement("span", { className: `badge ${level}` }, text);

/** Splits `text` into strings and <code> elements. The service encloses a setting's name in backticks. */
const parseInlineCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? createElement("code", {}, part) : part));

/** Returns a button for each [value, label] in `options`. The one with `selectedValue` is pressed. */
function createToggleButtons(options, selectedValue, onSelect) {
  return options.map(([value, label]) =>
    createElement(
      "button",
      { ariaPressed: String(value === selectedValue), onclick: () => onSelect(value) },
      label,
    ),
  );
}

/** Each cell has its column's title in `data-title`, which labels it on a narrow screen. */
function createTable(titles, rows) {
  const createRow = (cells) =>
    createElement(
      "tr",
      {},
      ...cells.map((content, column) => {
        const cell = createElement("td", {}, content);
        cell.dataset.title = titles[column];
        return cell;
      }),
    );
  const headerRow = createElement("tr", {}, ...titles.map((title) => createElement("th", {}, title)));
  const body = createElement("tbody", {}, ...rows.map(createRow));
  return createElement("table", {}, createElement("thead", {}, headerRow), body);
}
