"""The state file's schema. A change needs a new `FORMAT`, and must preserve the data of older files."""

import sqlite3

FORMAT = 3  # differs from format 2 only in the keys of snapshots; see migration.py
APPLICATION_ID = int.from_bytes(b"SVRo")

TABLES = {
    # The UNIQUE index is a redundant copy on another page. A sample is unreadable without its layout.
    "layouts": "(id INTEGER PRIMARY KEY, layout TEXT NOT NULL UNIQUE)",
    "samples": "(zone TEXT, number INTEGER, layout INTEGER NOT NULL, sample BLOB NOT NULL,"
    " PRIMARY KEY (zone, number)) WITHOUT ROWID",
    "checkpoints": "(zone TEXT PRIMARY KEY, number INTEGER NOT NULL, memory BLOB NOT NULL)",
    "latest": "(zone TEXT PRIMARY KEY, memory BLOB NOT NULL)",
    # Since format 2. Forecasts and alerts expire by `number`, which is that of the step's sample.
    "forecasts": "(zone TEXT, number INTEGER, forecast BLOB NOT NULL, PRIMARY KEY (zone, number))"
    " WITHOUT ROWID",
    "alerts": "(zone TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, record TEXT NOT NULL)",
    "records": "(name TEXT PRIMARY KEY, record TEXT NOT NULL)",
}


def create_tables(database: sqlite3.Connection) -> None:
    """Create the missing tables in one transaction. This migrates older files, whose rows stay valid."""
    database.executescript(
        f"BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
        + "".join(f"CREATE TABLE IF NOT EXISTS {name} {columns};" for name, columns in TABLES.items())
        + "CREATE INDEX IF NOT EXISTS alerts_by_time ON alerts (zone, time); COMMIT;"
    )


def add_temporary_tables(database: sqlite3.Connection) -> None:
    """Create empty in-memory tables for those that an older file lacks, so that it is readable as it is."""
    existing_names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    database.execute("PRAGMA temp_store = MEMORY")
    for name in TABLES.keys() - existing_names:
        database.execute(f"CREATE TEMP TABLE {name} {TABLES[name]}")
