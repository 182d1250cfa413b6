"""Snapshots that span several decompression chunks."""

import numpy as np

from svr_online.codec import CHUNK_BYTES, decode_snapshot, encode_snapshot, is_intact

ROWS = np.asfortranarray(np.random.default_rng(0).random((CHUNK_BYTES // 4, 3)))


def test_arrays_round_trip_in_any_memory_layout():
    arrays = {"columns": ROWS, "strided": ROWS[::2, 1], "empty": ROWS[:0], "flags": ROWS > 0.5}
    np.testing.assert_equal(decode_snapshot(encode_snapshot(arrays)), arrays)


def test_truncated_blob_is_detected_as_corrupt():
    blob = encode_snapshot({"rows": ROWS})
    assert is_intact(blob)
    for size in (0, CHUNK_BYTES, len(blob) - 1):
        assert (is_intact(blob[:size]), decode_snapshot(blob[:size])) == (False, None)
