"""What a page says, apart from how it is written. Every string here is plain, unescaped text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Math:
    """Arithmetic in two spellings. It holds numbers and our own symbols, never a user's text."""

    text: str
    latex: str

    def __add__(self, other: "Math") -> "Math":
        return Math(self.text + other.text, self.latex + other.latex)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""  # "answer" stands out; "note" is a caution


@dataclass(frozen=True)
class Equations:
    lines: Sequence[Math]


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    is_number: bool = True
    remarks: Sequence[str] | None = None  # one after each cell, in a quieter voice
    bars: Sequence[float] | None = None  # from 0 to 1, drawn behind the cells in HTML


@dataclass(frozen=True)
class Table:
    """The first column names the rows. A row's style is "query", "total" or "outside"."""

    columns: Sequence[Column]
    styles: Mapping[int, str] = field(default_factory=dict)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


Block = Heading | Paragraph | Equations | Table
