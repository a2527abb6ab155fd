"""Delimited text, from bytes to blocks of whole records that Polars splits into cells.

Polars is the only tokenizer. It wants strict quoting, so loose quotes are tidied first.
"""

import codecs
import io
import math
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
BLOCK_BYTES = 4 << 20
_NARROW_ENCODINGS = ["utf_8", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_QUOTE, _NEWLINE = b'"\n'


@dataclass(frozen=True)
class Records:
    """Whole, strictly quoted records in UTF-8, each ending in a newline."""

    data: bytes
    separator: str
    first_line: int
    starts: Ints
    field_counts: Ints

    def lines(self) -> Ints:
        """The line on which each record starts."""
        line_ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == _NEWLINE)
        return self.first_line + np.searchsorted(line_ends, self.starts[:-1])

    def cells(self, width: int, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        """The records' first `width` fields, as text."""
        # Without a header, Polars would take the width from the first record.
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
    is_wide = block.startswith(_WIDE_MARKS) or 4 * block.count(0, 0, 400) >= len(block[:400])
    matches = from_bytes(
        block[:end],
        cp_isolation=_WIDE_ENCODINGS if is_wide else _NARROW_ENCODINGS,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Other text is hardly ever valid UTF-8 by chance, however odd its characters look.
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    best = matches.best()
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
        quotes = _quote_positions(data)
        if not _strictly_quoted(data, quotes, separator):
            data = _tidy_quotes(data, separator, source, line)
            quotes = _quote_positions(data)
        records = _whole_records(data, quotes, separator, source, line)
        rest = data[records.starts[-1] :]
        line += int(np.count_nonzero(np.frombuffer(records.data, np.uint8) == _NEWLINE))
        if len(rest) > MAX_LINE_BYTES:
            break
        if records.data:
            yield records
    if rest:
        opening = re.match(rb'(?:[^"]++|"(?:[^"]++|"")*+")*+', rest)
        raise _unclosed_quote(source, line + (opening[0].count(b"\n") if opening else 0))


def _quote_positions(data: bytes) -> Ints:
    return np.flatnonzero(np.frombuffer(data if b'"' in data else b"", np.uint8) == _QUOTE)


def _whole_records(data: bytes, quotes: Ints, separator: str, source: str, line: int) -> Records:
    characters = np.frombuffer(data, np.uint8)
    newlines, separators = characters == _NEWLINE, characters == ord(separator)
    if len(quotes):
        stretches = np.diff(quotes, prepend=0, append=len(data))
        outside = np.repeat(np.arange(len(stretches)) % 2 == 0, stretches)
        newlines &= outside
        separators &= outside
    starts = np.concatenate([[0], np.flatnonzero(newlines) + 1])
    lengths = np.diff(starts)
    # Summing in the narrowest type that cannot overflow is several times faster.
    narrow = np.min_scalar_type(lengths.max(initial=0))
    counts = np.add.reduceat(separators[: starts[-1]].view(np.uint8), starts[:-1], dtype=narrow)
    records = Records(data[: starts[-1]], separator, line, starts, counts.astype(np.int64) + 1)
    for record in np.flatnonzero(lengths > MAX_CELL_BYTES).tolist():
        _check_cell_sizes(separators[starts[record] : starts[record + 1]], records, record, source)
    return records


def _check_cell_sizes(separators: Array, records: Records, record: int, source: str) -> None:
    ends = np.concatenate([[-1], np.flatnonzero(separators), [len(separators) - 1]])
    if np.diff(ends).max() - 1 > MAX_CELL_BYTES:
        raise NearkinError(
            f"{source}, line {records.lines()[record]}: a cell is larger than the limit of "
            f"{MAX_CELL_BYTES:,} bytes. Shorten it, or look for a stray quote."
        )


def _strictly_quoted(data: bytes, quotes: Ints, separator: str) -> bool:
    """Whether quotes open only at the start of a field, and close only at the end of one."""
    characters = np.frombuffer(data, np.uint8)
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
