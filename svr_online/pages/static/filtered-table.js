/** A table with a menu for each filter. It shows its first rows until it is expanded, and prints all of them. */
class FilteredTable {
  static COLLAPSED_ROW_COUNT = 8;
  static ALL = "all";

  /** The selected value of each filter, by key. A missing one is `ALL`. */
  filterValues = {};
  isExpanded = false;

  /**
   *   titles, renderCells  the columns' titles, and a function from a row to its cells
   *   filters              maps a property of the rows to {allLabel, formatValue}
   *   formatCount          formats the number of rows in a menu
   *   onSelect             is called with a row that was clicked; onFilter is called after a menu has changed
   */
  constructor(container, options) {
    Object.assign(this, { container, formatCount: format.toInteger }, options);
  }

  setRows(rows, { selectedRow, emptyText }) {
    Object.assign(this, { rows, selectedRow, emptyText });
    this.#renderTable();
  }

  /** Replaces all filters, and shows every row that matches. */
  setFilterValues(filterValues) {
    Object.assign(this, { filterValues, isExpanded: true });
    this.#renderTable();
  }

  /** Returns the rows that pass every filter except that of `ignoredKey`. */
  getMatches(ignoredKey) {
    const conditions = Object.entries(this.filterValues).filter(
      ([key, value]) => key !== ignoredKey && value !== FilteredTable.ALL,
    );
    return this.rows.filter((row) => conditions.every(([key, value]) => row[key] === value));
  }

  #renderTable() {
    const { container, rows, selectedRow } = this;
    if (!rows.length) return updateChildren(container, createParagraph(this.emptyText, "caption"));
    const menus = Object.entries(this.filters).map(([key, filter]) => this.#renderMenu(key, filter));
    const matches = this.getMatches();
    const visibleRows = new Set(
      matches.filter(
        (row, index) => this.isExpanded || index < FilteredTable.COLLAPSED_ROW_COUNT || row === selectedRow,
      ),
    );
    const table = createTable(this.titles, rows.map(this.renderCells));
    table.classList.toggle("selectable", Boolean(this.onSelect));
    table.querySelectorAll("tbody tr").forEach((element, index) => {
      element.onclick = () => this.onSelect?.(this.rows[index]);
      element.classList.toggle("selected", rows[index] === selectedRow);
      element.classList.toggle("collapsed", !visibleRows.has(rows[index]));
    });
    const toggleExpansion = () => {
      this.isExpanded = !this.isExpanded;
      this.#renderTable();
      if (!this.isExpanded) container.querySelector(".expand-button").scrollIntoView({ block: "nearest" });
    };
    const toggleLabel = this.isExpanded ? "Show fewer" : `Show all ${format.toInteger(matches.length)}`;
    updateChildren(
      container,
      createElement("div", { className: "toolbar" }, ...menus),
      table,
      !matches.length && createParagraph("There are none of these.", "caption hint"),
      matches.length > FilteredTable.COLLAPSED_ROW_COUNT &&
        createElement("button", { className: "expand-button", onclick: toggleExpansion }, toggleLabel),
    );
  }

  /** Returns a menu of the rows' values of `key`, each with its count under the other filters, or null. */
  #renderMenu(key, { allLabel, formatValue }) {
    const selectedValue = this.filterValues[key] ?? FilteredTable.ALL;
    const values = new Set([...this.rows.map((row) => row[key]), selectedValue]);
    [null, FilteredTable.ALL].forEach((value) => values.delete(value));
    if (values.size < 2 && selectedValue === FilteredTable.ALL) return null;
    const rowsByValue = Map.groupBy(this.getMatches(key), (row) => row[key]);
    const formatLabel = (value) =>
      `${formatValue(value)} (${this.formatCount(rowsByValue.get(value)?.length ?? 0)})`;
    const createOption = (value, label) =>
      createElement("option", { value, defaultSelected: value === selectedValue }, label);
    const applyFilter = ({ target }) => {
      this.filterValues[key] = target.value;
      this.#renderTable();
      this.onFilter?.();
    };
    return createElement(
      "select",
      { ariaLabel: `Filter by ${key}`, onchange: applyFilter },
      createOption(FilteredTable.ALL, allLabel),
      ...[...values].sort().map((value) => createOption(value, formatLabel(value))),
    );
  }
}
