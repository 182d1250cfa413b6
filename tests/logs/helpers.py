"""Helpers that build logs and extract comparable values from them."""

import io
import zipfile
from datetime import datetime

import openpyxl


def build_workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def build_zip(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def get_values(log):
    return {name: series.values.tolist() for name, series in log.signals.items()}


def get_times(log, name=None):
    series = log.find(name) if name else next(iter(log.signals.values()))
    return [datetime.fromtimestamp(timestamp, log.clock).isoformat() for timestamp in series.stamps.tolist()]


def get_skipped(log, reason):
    """Return the count and first line numbers of the only skipped content whose reason contains `reason`."""
    (record,) = (record for record in log.left_out if reason in record.reason)
    return record.count, record.lines


def format_table(timestamps, separator=","):
    """Return a log with one row per element of `timestamps`, and the values 0.5, 1.5 and so on."""
    rows = (f"{timestamp}{separator}{index}.5\n" for index, timestamp in enumerate(timestamps))
    return f"time{separator}air\n" + "".join(rows)
