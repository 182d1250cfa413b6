import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from svr_online.errors import UserError
from svr_online.service.state.store import Store
from tests.cli.commands import run_cli
from tests.service.house import build_zone_config, open_stored_harness, simulate_readings
from tests.support.daemon import write_config

ROWS = simulate_readings(20)


@pytest.fixture
def config_path(tmp_path):
    return write_config(tmp_path, 1883, {"house": build_zone_config()})


def dump_database(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone(), sorted(database.iterdump())


def test_backup_of_a_running_zone_continues_with_the_same_forecasts(tmp_path, config_path):
    backup_path = tmp_path / "copy.db"
    with open_stored_harness(tmp_path / "state.db") as original:
        for rows in (ROWS[:15], ROWS[15:30]):  # the second backup replaces the first
            original.send_readings(rows)
            run_cli("backup", backup_path, "--config", config_path)
        original.send_readings(ROWS[30:])
    assert [path.name for path in tmp_path.glob("*copy*")] == ["copy.db"]
    assert stat.S_IMODE(backup_path.stat().st_mode) == 0o600
    with open_stored_harness(backup_path) as restored:
        restored.send_readings(ROWS[30:])
    assert len(restored.forecasts) == 10
    assert restored.forecasts.items() <= original.forecasts.items()


@pytest.mark.parametrize(
    "name", ["state.db", "state.db-wal", "other.db", "config.yaml", ".", "missing/copy.db"]
)
def test_backup_replaces_no_other_file(tmp_path, config_path, name):
    Store(tmp_path / "other.db").close()
    with closing(Store(tmp_path / "state.db")), pytest.raises(UserError, match=r"another name|Cannot write"):
        run_cli("backup", tmp_path / name, "--config", config_path)


@pytest.mark.parametrize("version", [1, 2])
def test_older_format_is_kept_before_its_migration(tmp_path, version):
    path = Path(
        shutil.copy(Path(__file__).parents[1] / f"service/format-{version}.sqlite", tmp_path / "state.db")
    )
    expected_dump = dump_database(path)
    Store(path).close()
    Store(path).close()
    (copy_path,) = tmp_path.glob("*.format-*")
    assert dump_database(copy_path) == expected_dump != dump_database(path)
