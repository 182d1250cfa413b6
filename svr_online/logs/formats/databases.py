"""Convert the tables of an SQLite database, which is opened read-only."""

import re
import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path

from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.formats.delimited_text import DelimitedText, format_part_name, format_rows

# Views and virtual tables have no pages. They are skipped, because their query time is unbounded.
_TABLES_QUERY = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'"
)
# For each column that is read from Home Assistant's `states`: the columns that have stored it in the
# recorder's schemas, newest first, and their SQL. An upgraded database has several, all but one of them NULL.
_HOME_ASSISTANT_COLUMNS = {
    "entity_id": {
        "metadata_id": "(SELECT entity_id FROM states_meta WHERE metadata_id = states.metadata_id)",
        "entity_id": "entity_id",
    },
    "state": {"state": "state"},
    "time": {
        "last_updated_ts": "last_updated_ts",
        "last_updated": "round((julianday(last_updated) - julianday('1970-01-01')) * 86400, 3)",  # UTC text
    },
    "attributes": {
        "attributes_id": "(SELECT shared_attrs FROM state_attributes "
        "WHERE attributes_id = states.attributes_id)",
        "attributes": "attributes",
    },
}
_HOME_ASSISTANT_LOOKUPS = {"metadata_id": "states_meta", "attributes_id": "state_attributes"}
_HOME_ASSISTANT_UNIT = "iif(json_valid(attributes), json_extract(attributes, '$.unit_of_measurement'), NULL)"
_WEEWX_TEMPERATURE = re.compile("temp|dewpoint|windchill|heatindex", re.IGNORECASE)
_WEEWX_US_UNITS = 1
_JOURNAL_MODE = slice(18, 20)  # in the file's header; 1 stands for a plain journal


def read_database(path: Path | None, data: bytes, source: str) -> list[DelimitedText]:
    try:
        with closing(_open_database(path, data)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            return _read_tables(database, source)
    except sqlite3.Error as error:
        raise UserError(f"{source} is not a readable SQLite database ({error}). Copy it again.") from error


def _open_database(path: Path | None, data: bytes) -> sqlite3.Connection:
    """Open `path` if it has a write-ahead log, which holds its latest rows; otherwise load `data`."""
    if path and Path(f"{path.resolve()}-wal").exists():
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    copy = bytearray(data)
    copy[_JOURNAL_MODE] = b"\1\1"
    database = sqlite3.connect(":memory:")
    database.deserialize(copy)
    return database


def _read_tables(database: sqlite3.Connection, source: str) -> list[DelimitedText]:
    tables = {
        table: _get_column_names(database, table) for (table,) in database.execute(_TABLES_QUERY).fetchall()
    }
    # Home Assistant and weewx keep many tables of totals and settings beside their readings.
    if states := _build_home_assistant_query(tables):
        return [_read_table(database, source, states, ["entity_id", "state", "time", "unit"])]
    if "usUnits" in tables.get("archive", ()):
        return [_read_weewx(database, source, tables["archive"])]
    texts: list[DelimitedText] = []
    for table, columns in tables.items():
        texts.append(
            _read_table(
                database, format_part_name(source, table, len(tables)), _quote_identifier(table), columns
            )
        )
        size_limits.MAX_BYTES.check(sum(len(text.content) for text in texts), source)
    return texts


def _build_home_assistant_query(tables: dict[str, list[str]]) -> str | None:
    """Return a subquery for the states of a recorder database of any schema, or None for another database."""
    stored_columns = {
        column
        for column in tables.get("states", ())
        if _HOME_ASSISTANT_LOOKUPS.get(column, "states") in tables
    }
    selections = []
    for name, sources in _HOME_ASSISTANT_COLUMNS.items():
        expressions = [expression for column, expression in sources.items() if column in stored_columns]
        if not expressions and name != "attributes":
            return None
        selections.append(f"coalesce({', '.join([*expressions, 'NULL', 'NULL'])}) AS {name}")
    return f"(SELECT *, {_HOME_ASSISTANT_UNIT} AS unit FROM (SELECT {', '.join(selections)} FROM states))"


def _get_column_names(database: sqlite3.Connection, table: str) -> list[str]:
    return [column for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _read_weewx(database: sqlite3.Connection, source: str, columns: list[str]) -> DelimitedText:
    systems = {system for (system,) in database.execute("SELECT DISTINCT usUnits FROM archive")}
    if _WEEWX_US_UNITS in systems and len(systems) > 1:
        raise UserError(f"{source} mixes US and metric units. Convert it with weectl database reconfigure.")
    unit = "°F" if _WEEWX_US_UNITS in systems else "°C"
    columns = [column for column in columns if column not in ("usUnits", "interval")]
    units = [
        unit if _WEEWX_TEMPERATURE.search(column) and "Battery" not in column else "" for column in columns
    ]
    return _read_table(database, source, "archive", columns, units)


def _read_table(database: sqlite3.Connection, source: str, table: str, *header: list[str]) -> DelimitedText:
    """Format the SQL expression `table` as text. The first row of `header` names the columns to select."""
    (row_count,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
    size_limits.check_table(row_count, len(header[0]), source)
    cells = ", ".join(
        f"iif(typeof({name}) = 'blob', NULL, {name})" for name in map(_quote_identifier, header[0])
    )
    return format_rows(
        source, chain(header, database.execute(f"SELECT {cells} FROM {table}")), 1 - len(header)
    )


def _quote_identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
