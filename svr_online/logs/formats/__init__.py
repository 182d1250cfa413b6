"""Convert every log format to delimited text, the only form that the rest of the reader parses."""

from svr_online.logs.formats.delimited_text import DelimitedText
from svr_online.logs.formats.files import read_texts

__all__ = ["DelimitedText", "read_texts"]
