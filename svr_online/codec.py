"""Snapshot serialisation: a JSON header followed by its arrays' bytes, compressed and checksummed by zlib."""

import io
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from svr_online.stateful import Snapshot

CHUNK_BYTES = 2**15  # without chunking, decompression would allocate five times the checkpoint's size


def encode_snapshot(snapshot: Snapshot) -> bytes:
    arrays: list[np.ndarray[Any, Any]] = []

    def serialise_numpy_value(value: np.ndarray[Any, Any] | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value)
        return {"$array": value.dtype.str, "shape": value.shape}

    compressor, blob = zlib.compressobj(), io.BytesIO()
    header = json.dumps(snapshot, default=serialise_numpy_value, separators=(",", ":"))
    blob.write(compressor.compress(header.encode() + b"\n"))
    for array in arrays:
        blob.write(compressor.compress(np.ascontiguousarray(array).data))
    blob.write(compressor.flush())
    return blob.getvalue()


def is_intact(blob: bytes) -> bool:
    """Return whether `blob` is a complete zlib stream with a valid checksum."""
    try:
        for _ in _decompress_chunks(blob):
            pass
    except zlib.error, TypeError:
        return False
    return True


def decode_snapshot(blob: bytes) -> Snapshot | None:
    """Return the snapshot in `blob`, or None if `blob` is corrupt."""
    data = bytearray()
    try:
        for chunk in _decompress_chunks(blob):
            data += chunk
    except zlib.error, TypeError:
        return None
    header_end = offset = data.index(b"\n") + 1

    def deserialise_array(entry: dict[str, Any]) -> object:
        nonlocal offset
        if "$array" not in entry:
            return entry
        array = np.ndarray(entry["shape"], entry["$array"], data, offset)
        offset += array.nbytes
        return array

    snapshot: Snapshot = json.loads(data[:header_end], object_hook=deserialise_array)
    return snapshot


def _decompress_chunks(blob: bytes) -> Iterator[bytes]:
    decompressor = zlib.decompressobj()
    for start in range(0, len(blob), CHUNK_BYTES):
        yield decompressor.decompress(blob[start : start + CHUNK_BYTES])
    if not decompressor.eof:
        raise zlib.error("the compressed stream is truncated")


def is_compatible(stored: object, template: object) -> bool:
    """Return whether the snapshot `stored` has the keys, shapes and dtypes of `template`.

    `template` is the snapshot of a new object. A snapshot from another release may be incompatible.
    """
    if isinstance(template, dict):
        has_same_keys = isinstance(stored, dict) and stored.keys() == template.keys()
        return has_same_keys and all(is_compatible(stored[name], template[name]) for name in template)  # type: ignore[index]
    if isinstance(template, np.ndarray):
        return (
            isinstance(stored, np.ndarray)
            and stored.shape == template.shape
            and stored.dtype == template.dtype
        )
    if isinstance(template, list):  # an initially empty list may have any length
        return isinstance(stored, list) and (
            not template
            or (len(stored) == len(template) and all(map(is_compatible, stored, template, strict=False)))
        )
    return not isinstance(stored, dict | list | np.ndarray)
