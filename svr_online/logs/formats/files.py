"""Load a file or standard input as delimited text. The format is detected from the content, not the name."""

import gzip
import io
import sys
import warnings
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from typing import IO

import charset_normalizer

from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.formats.aligned import quote_aligned_cells
from svr_online.logs.formats.databases import read_database
from svr_online.logs.formats.date_parts import join_date_parts
from svr_online.logs.formats.delimited_text import DelimitedText, format_part_name, format_rows
from svr_online.logs.formats.json_files import is_json, read_json
from svr_online.logs.formats.named_values import has_named_values, read_named_values

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an empty archive
_SQLITE_MAGIC = b"SQLite format 3\0"
_OFFICE_MANIFESTS = {"[Content_Types].xml", "mimetype"}  # of Office Open XML and OpenDocument
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_BLOCK_BYTES = 1 << 20


def read_texts(path: Path) -> list[DelimitedText]:
    """Return one text for each sheet, table or archive member of `path`. `Path("-")` is standard input."""
    is_stdin = path == Path("-")
    source = "standard input" if is_stdin else str(path)
    try:
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as file:
            data = _read_bytes(file, source)
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    data = _decompress_gzip(data, source)
    texts = _read_archive(data, source) if _is_archive(data, source) else _parse_file(data, source, path)
    if not texts:
        raise UserError(f"{source} holds no table of readings. Export numbers with their times.")
    return [join_date_parts(text) for text in texts]


def _parse_file(data: bytes, source: str, path: Path | None = None) -> list[DelimitedText]:
    """Convert one uncompressed file to texts. `path` is None for an archive member."""
    if data.startswith(_ZIP_MAGIC):
        return _read_workbook(data, source)
    if data.startswith(_SQLITE_MAGIC):
        return read_database(path, data, source)
    text = DelimitedText(source, _decode_text(data).replace("\r\n", "\n").replace("\r", "\n"))
    size_limits.MAX_ROWS.check(text.content.count("\n"), source)
    if is_json(text) and (texts := read_json(text)) is not None:
        return texts
    return [read_named_values(text) if has_named_values(text) else quote_aligned_cells(text)]


def _decode_text(data: bytes) -> str:
    """Decode `data` with the first of `_ENCODINGS` in which it is valid. UTF-16 needs a byte order mark."""
    # A one-byte sample and no threshold disable the scoring for prose, which misjudges tables of numbers.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=float("inf"), cp_isolation=_ENCODINGS
    )
    return str(matches.best())


def _read_workbook(data: bytes, source: str) -> list[DelimitedText]:
    """Return the visible sheets of an xlsx workbook."""
    import openpyxl  # type: ignore[import-untyped]  # slow to import, and most logs are text

    texts: list[DelimitedText] = []
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size_limits.MAX_BYTES.check(sum(member.file_size for member in archive.infolist()), source)
        # openpyxl warns of styles and extensions, which hold no readings.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # many exporters state them wrongly
                sheet_source = format_part_name(source, sheet.title, len(sheets))
                texts.append(format_rows(sheet_source, sheet.iter_rows(values_only=True)))
                size_limits.MAX_BYTES.check(sum(len(text.content) for text in texts), source)
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise UserError(
            f"{source} is not a readable xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from error
    return texts


def _is_archive(data: bytes, source: str) -> bool:
    """Return whether `data` is a ZIP file other than a workbook."""
    if not data.startswith(_ZIP_MAGIC):
        return False
    try:
        return _OFFICE_MANIFESTS.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(f"{source} is a damaged ZIP or xlsx file ({error}). Copy it again.") from error


def _read_archive(data: bytes, source: str) -> list[DelimitedText]:
    """Return the texts of all members of a ZIP file, in memory. The size limits apply to their total."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [member for member in archive.infolist() if not _is_metadata(member)]
    size_limits.MAX_TABLES.check(len(members), source)
    size_limits.MAX_BYTES.check(sum(member.file_size for member in members), source)
    texts: list[DelimitedText] = []
    byte_count = row_count = 0
    for member in members:
        member_source = f"{source}/{member.filename}"
        content = _decompress_gzip(_extract_member(archive, member, member_source), member_source)
        if _is_archive(content, member_source):
            raise UserError(f"{member_source} is a ZIP file inside another. Unpack the outer one first.")
        # An empty text stands for a member without a table, so that the member is reported as left out.
        member_texts = _parse_file(content, member_source) or [DelimitedText(member_source, "")]
        texts += member_texts
        byte_count += max(len(content), sum(len(text.content) for text in member_texts))
        row_count += sum(text.content.count("\n") for text in member_texts)
        size_limits.MAX_BYTES.check(byte_count, source)
        size_limits.MAX_ROWS.check(row_count, source)
        size_limits.MAX_TABLES.check(len(texts), source)
    return texts


def _is_metadata(member: zipfile.ZipInfo) -> bool:
    """Return whether `member` is a directory or a hidden file, such as macOS's `._export.csv`."""
    return member.is_dir() or PurePosixPath(member.filename).name.startswith(".")


def _extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> bytes:
    advice = "Unpack the ZIP file, and name the logs in it."
    # zipfile bounds the output of one read only for these two methods.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{source} is compressed with a method other than Deflate. {advice}")
    if member.flag_bits & 1:
        raise UserError(f"{source} is protected by a password. {advice}")
    try:
        with archive.open(member) as file:
            return _read_bytes(file, source)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, EOFError, zlib.error) as error:
        raise UserError(f"{source} is damaged ({error}). Copy or export the ZIP file again.") from error


def _decompress_gzip(data: bytes, source: str) -> bytes:
    """Return `data` decompressed if it is gzip, and otherwise unchanged."""
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return _read_bytes(gzip.GzipFile(fileobj=io.BytesIO(data)), source)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{source} is a damaged gzip file ({error}). Copy or export it again.") from error


def _read_bytes(file: IO[bytes] | gzip.GzipFile, source: str) -> bytes:
    """Read `file` to its end, or raise `UserError` as soon as it exceeds `size_limits.MAX_BYTES`."""
    buffer = io.BytesIO()
    while block := file.read(_BLOCK_BYTES):
        buffer.write(block)
        size_limits.MAX_BYTES.check(buffer.tell(), source)
    return buffer.getvalue()
