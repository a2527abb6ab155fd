"""Delimited text, from bytes to blocks of whole records that Polars splits into cells.

Polars is the only tokenizer. It wants strict quoting, so loose quotes are tidied first.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Ints
from nearkin._tables.limits import MAX_CELL_BYTES, MAX_LINE_BYTES
from nearkin._tables.spelling import option
from nearkin.errors import NearkinError

# Large enough to keep a search busy, and small enough for memory to stay flat.
BLOCK_BYTES = 8 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_QUOTE, _NEWLINE = b'"\n'


@dataclass(frozen=True)
class Records:
    """Whole, strictly quoted records in UTF-8, each ending in a newline."""

    data: bytes
    separator: str
    first_line: int
    starts: Ints
    field_counts: Ints

    def line(self, record: int) -> int:
        return self.first_line + self.data.count(b"\n", 0, self.starts[record])

    def text(self, record: int) -> str:
        return self.data[self.starts[record] : self.starts[record + 1] - 1].decode()

    def cells(self, width: int, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        """The records' first `width` fields, as text."""
        # The separator may be any character of a column's name, but never a quoted one.
        header = self.separator.join(f'"{position}"' for position in range(width)) + "\n"
        body = memoryview(self.data)[self.starts[start] : self.starts[-1 if stop is None else stop]]
        return pl.read_csv(
            header.encode() + body,
            separator=self.separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )


def read_lines(stream: BinaryIO, encoding: str | None, source: str) -> Iterator[bytes]:
    """Blocks of whole lines in UTF-8, with every kind of line end made a newline."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = b""
    for text in _decode(stream, encoding, source):
        data = rest + newlines.decode(text).encode(errors="replace")
        end = data.rfind(b"\n") + 1
        if max(data.find(b"\n"), len(data) - end) > MAX_LINE_BYTES:
            raise NearkinError(
                f"{source} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Check that it is a table."
            )
        rest = data[end:]
        if end:
            yield data[:end]
    if newlines.decode("", final=True) or rest:
        yield rest + b"\n"


def _decode(stream: BinaryIO, encoding: str | None, source: str) -> Iterator[str]:
    decoder = None
    try:
        while block := stream.read(BLOCK_BYTES):
            if decoder:
                yield decoder.decode(block)
            elif encoding is None and block.isascii() and b"\0" not in block:
                # ASCII says nothing about the encoding of what follows it.
                yield block.decode()
            else:
                encoding = encoding or _detect_encoding(block, source)
                decoder = codecs.getincrementaldecoder(encoding)()
                yield decoder.decode(block).removeprefix("\ufeff")
        if decoder:
            yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise NearkinError(
            f"{source} is not {encoding} text throughout. Save it as UTF-8, "
            f"or name its encoding with {option('encoding')}."
        ) from error


def _detect_encoding(block: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    # A full block may end inside a character.
    end = len(block)
    while len(block) == BLOCK_BYTES and end > BLOCK_BYTES - 64 and block[end - 1] > 127:
        end -= 2
    best = from_bytes(
        block[:end], cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()
    if best is None:
        raise NearkinError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, "
            f"or name its encoding with {option('encoding')}."
        )
    return best.encoding


def split_records(blocks: Iterable[bytes], separator: str, source: str) -> Iterator[Records]:
    """Cut blocks of lines where records end: a quoted cell may hold line breaks."""
    line, rest = 1, b""
    for block in blocks:
        data = rest + block
        if b'"' in data and not _strictly_quoted(data, separator):
            data = _tidy_quotes(data, separator, source, line)
        records = _whole_records(data, separator, source, line)
        rest = data[records.starts[-1] :]
        line += np.count_nonzero(np.frombuffer(records.data, np.uint8) == _NEWLINE)
        if len(rest) > MAX_LINE_BYTES:
            break
        if records.data:
            yield records
    if rest:
        opening = re.match(rb'(?:[^"]++|"(?:[^"]++|"")*+")*+', rest)
        raise _unclosed_quote(source, line + (opening[0].count(b"\n") if opening else 0))


def _whole_records(data: bytes, separator: str, source: str, line: int) -> Records:
    characters = np.frombuffer(data, np.uint8)
    newlines, separators = characters == _NEWLINE, characters == ord(separator)
    if b'"' in data:
        outside = ~np.logical_xor.accumulate(characters == _QUOTE)
        newlines &= outside
        separators &= outside
    starts = np.concatenate([[0], np.flatnonzero(newlines) + 1])
    counts = np.add.reduceat(separators[: starts[-1]], starts[:-1], dtype=np.int32) + 1
    records = Records(data[: starts[-1]], separator, line, starts, counts)
    for record in np.flatnonzero(np.diff(starts) > MAX_CELL_BYTES):
        _check_cell_sizes(separators[starts[record] : starts[record + 1]], records, record, source)
    return records


def _check_cell_sizes(separators: Array, records: Records, record: int, source: str) -> None:
    ends = np.concatenate([[-1], np.flatnonzero(separators), [len(separators) - 1]])
    if np.diff(ends).max() - 1 > MAX_CELL_BYTES:
        raise NearkinError(
            f"{source}, line {records.line(record)}: a cell is larger than the limit of "
            f"{MAX_CELL_BYTES:,} bytes. Shorten it, or look for a stray quote."
        )


def _strictly_quoted(data: bytes, separator: str) -> bool:
    """Whether quotes open only at the start of a field, and close only at the end of one."""
    characters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(characters == _QUOTE)
    allowed = np.zeros(256, dtype=bool)
    allowed[[_QUOTE, _NEWLINE, ord(separator)]] = True
    # Before the first character comes the last, which is a newline.
    return bool(
        allowed[characters[quotes[::2] - 1]].all() and allowed[characters[quotes[1::2] + 1]].all()
    )


def _tidy_quotes(data: bytes, separator: str, source: str, line: int) -> bytes:
    """Drop spaces around quoted fields, and quote the fields that hold a bare quote."""
    ends = re.escape(separator.encode()) + b"\n"
    space = b"" if separator == " " else b" *+"
    field = re.compile(
        rb'(?<![^%b])(?:%b("(?:[^"]++|"")*+(?:"|\Z))%b(?![^%b])|([^"%b]*+"[^%b]*+))'
        % (ends, space, space, ends, ends, ends)
    )

    def tidy(found: re.Match[bytes]) -> bytes:
        quoted, bare = found.groups()
        if quoted:
            return quoted
        if bare.lstrip().startswith(b'"') and bare.count(b'"') % 2:
            raise _unclosed_quote(source, line + data.count(b"\n", 0, found.start()))
        return b'"' + bare.replace(b'"', b'""') + b'"'

    return field.sub(tidy, data)


def _unclosed_quote(source: str, line: int) -> NearkinError:
    return NearkinError(
        f"{source}, line {line}: a quote opens here and is not closed at the end of its field. "
        'Close it or remove it, and write a quote inside quoted text as "".'
    )
