"""A page-level reader of SQLite files. See https://www.sqlite.org/fileformat2.html.

SQLite locates a row through the header, the schema and the interior pages, so one corrupt page can make all
rows unreachable. This reader needs none of those, but cannot determine a row's table.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

PAGE_SIZE = 4096  # SQLite's default. The header that declares it may itself be corrupt.

_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 10, 13  # the page types that contain rows
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # by serial type
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FIRST_STRING_TYPE = 12
_WAL_HEADER = struct.Struct(">16x8s8x")  # the salt
_FRAME_HEADER = struct.Struct(">II8s8x")  # page number, commit marker (non-zero), salt

type Value = int | str | bytes | None


class Row(NamedTuple):
    """A table's row, or an index's entry."""

    rowid: int | None
    """None in an index, and in a table WITHOUT ROWID."""
    values: tuple[Value, ...]


def read_rows(path: Path) -> Iterator[Row]:
    """Yield every readable row of `path` and its write-ahead log, in arbitrary order."""
    wal_path = Path(f"{path}-wal")
    with (
        path.open("rb") as file,
        (wal_path if wal_path.exists() else Path(os.devnull)).open("rb") as wal_file,
    ):
        reader = _PageReader(file, wal_file)
        for page_number in range(2, reader.page_count + 1):  # page 1 is the header and the schema
            yield from reader.read_page_rows(page_number)


class _PageReader:
    def __init__(self, file: BinaryIO, wal_file: BinaryIO) -> None:
        self._file, self._wal_file = file, wal_file
        self._frame_offsets = _index_committed_frames(wal_file)
        self.page_count = max([file.seek(0, os.SEEK_END) // PAGE_SIZE, *self._frame_offsets])

    def read_page_rows(self, page_number: int) -> Iterator[Row]:
        page = self._read_page(page_number)
        if page[0] not in (_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
            return
        # An interior page has a child pointer at the end of its header and at the start of each cell.
        child_pointer_size = 4 if page[0] == _INDEX_INTERIOR else 0
        header_size, cell_count = 8 + child_pointer_size, int.from_bytes(page[3:5])
        for pointer in range(header_size, min(header_size + 2 * cell_count, PAGE_SIZE), 2):
            with suppress(ValueError, LookupError):
                yield self._parse_cell(page, int.from_bytes(page[pointer : pointer + 2]) + child_pointer_size)

    def _parse_cell(self, page: bytes, offset: int) -> Row:
        size, offset = _parse_varint(page, offset)
        if size > self.page_count * PAGE_SIZE:
            raise ValueError(f"payload size {size} exceeds the file size")
        rowid, offset = _parse_varint(page, offset) if page[0] == _TABLE_LEAF else (None, offset)
        end = offset + _compute_local_size(size, page[0])
        payload, next_page_number = bytearray(page[offset:end]), int.from_bytes(page[end : end + 4])
        while len(payload) < size:
            if not 1 < next_page_number <= self.page_count:
                raise ValueError(f"overflow page number {next_page_number} is out of range")
            overflow = self._read_page(next_page_number)
            next_page_number = int.from_bytes(overflow[:4])
            payload += overflow[4:]
        return Row(rowid, tuple(_parse_record(bytes(payload[:size]))))

    def _read_page(self, page_number: int) -> bytes:
        file = self._wal_file if page_number in self._frame_offsets else self._file
        try:
            page = os.pread(
                file.fileno(), PAGE_SIZE, self._frame_offsets.get(page_number, (page_number - 1) * PAGE_SIZE)
            )
        except OSError:  # a bad block on an SD card
            page = b""
        return page.ljust(PAGE_SIZE, b"\0")


def _index_committed_frames(wal_file: BinaryIO) -> dict[int, int]:
    """Map page numbers to the offsets of their newest committed frames. A different salt is stale."""
    committed: dict[int, int] = {}
    pending = {}
    with suppress(struct.error):  # the end of the log
        (salt,) = _WAL_HEADER.unpack(wal_file.read(_WAL_HEADER.size))
        while True:
            page_number, commit_marker, frame_salt = _FRAME_HEADER.unpack(wal_file.read(_FRAME_HEADER.size))
            if frame_salt != salt:
                break
            pending[page_number] = wal_file.seek(PAGE_SIZE, os.SEEK_CUR) - PAGE_SIZE
            if commit_marker:
                committed |= pending
                pending = {}
    return committed


def _compute_local_size(size: int, page_type: int) -> int:
    """Return how many payload bytes are stored in the cell, and not on overflow pages.

    The three sizes are X, M and K in the format specification.
    """
    max_local_size = PAGE_SIZE - 35 if page_type == _TABLE_LEAF else (PAGE_SIZE - 12) * 64 // 255 - 23
    min_local_size = (PAGE_SIZE - 12) * 32 // 255 - 23
    preferred_size = min_local_size + (size - min_local_size) % (PAGE_SIZE - 4)
    return (
        size
        if size <= max_local_size
        else preferred_size
        if preferred_size <= max_local_size
        else min_local_size
    )


def _parse_record(record: bytes) -> Iterator[Value]:
    """Yield the column values of `record`. An unknown type raises KeyError, as does REAL, which is unused."""
    header_end, header_offset = _parse_varint(record, 0)
    body_offset = header_end
    while header_offset < header_end:
        serial_type, header_offset = _parse_varint(record, header_offset)
        if serial_type in _CONSTANTS:
            yield _CONSTANTS[serial_type]
            continue
        is_string = serial_type >= _FIRST_STRING_TYPE
        size = (serial_type - _FIRST_STRING_TYPE) // 2 if is_string else _INTEGER_SIZES[serial_type]
        data, body_offset = record[body_offset : body_offset + size], body_offset + size
        if is_string:
            yield data.decode() if serial_type % 2 else data
        else:
            yield int.from_bytes(data, signed=True)


def _parse_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the varint at `offset` and its end offset. No value in the state needs the ninth byte."""
    value = 0
    for byte_offset in range(offset, offset + 8):
        value = value << 7 | data[byte_offset] & 0x7F
        if data[byte_offset] < 0x80:
            return value, byte_offset + 1
    raise ValueError(f"varint at offset {offset} exceeds 8 bytes")
