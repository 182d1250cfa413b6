from datetime import UTC, datetime, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.errors import UserError
from svr_online.logs import read_log

# Separator, decimal mark and date, as spreadsheets save them.
LOCALES = [
    (",", ".", "%m/%d/%Y %I:%M:%S %p"),
    (",", ".", "%d/%m/%Y %H:%M:%S"),
    (";", ",", "%d.%m.%Y %H:%M:%S"),
    (";", ",", "%d-%m-%y %H:%M:%S"),
    ("\t", ",", "%Y-%m-%d %H.%M.%S"),
    (",", ".", "%Y/%m/%d %H:%M:%S"),
]
SAMPLE = (
    "Title\ntime;sensor;air (°C)\n31.01.2026 12:00;a;1,5\n31.01.2026 12:00;b;on\n01.02.2026 12:05+01:00;a;2\n"
)


def read_text(path_factory, text):
    path = path_factory.getbasetemp() / "property.csv"
    path.write_bytes(text.encode())
    return read_log([path], timezone=UTC)


@given(
    locale=st.sampled_from(LOCALES),
    start=st.datetimes(datetime(2000, 1, 1), datetime(2060, 1, 1)),
    hundredths=st.lists(st.integers(-5000, 500_000), min_size=13, max_size=30),
    order=st.permutations(range(2)),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    preamble=st.sampled_from(["", "\ufeff", "House 1, north; 2026\n\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_every_locale_gives_same_readings(
    tmp_path_factory, locale, start, hundredths, order, newline, preamble, quote
):
    separator, mark, time_format = locale
    timestamps = [
        start.replace(microsecond=0, tzinfo=UTC) + timedelta(hours=5 * index)
        for index in range(len(hundredths))
    ]
    cells = [f"{number / 100:.2f}".replace(".", mark) for number in hundredths]
    rows = [
        ("Time", "Air"),
        *zip((timestamp.strftime(time_format) for timestamp in timestamps), cells, strict=True),
    ]
    lines = (separator.join(quote + row[column] + quote for column in order) for row in rows)
    air = read_text(tmp_path_factory, preamble + newline.join(lines)).find("Air")
    assert air.stamps.tolist() == [timestamp.timestamp() for timestamp in timestamps]
    assert air.values.tolist() == [number / 100 for number in hundredths]


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(SAMPLE)), st.integers(0, 20), st.text('019.,;:-/ \t\n"#eTZ\0é²', max_size=4)
        )
    )
)
def test_corrupted_file_gives_valid_series_or_user_error(tmp_path_factory, edits):
    text = SAMPLE
    for offset, length, replacement in edits[:4]:
        text = text[:offset] + replacement + text[offset + length :]
    try:
        log = read_text(tmp_path_factory, text)
    except UserError:
        return
    assert log.signals
    for series in log.signals.values():
        assert len(series.stamps) == len(series.values) > 0
        assert (np.diff(series.stamps) > 0).all()
        assert np.isfinite(series.values).all()
