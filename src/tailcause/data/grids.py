"""The table inside a grid of cells, from delimited text or a sheet: below its titles and above its footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import BLANKS, plural
from tailcause.data.frames import find_column, name_key
from tailcause.data.rows import NUMBERING, value_text
from tailcause.errors import InputError

HEAD = 500
"""The header is looked for among this many rows."""
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)
_SUM = r"(grand |sub[- ]?)?totals?(:|\s*[(,].*| (for|of|all) .*)?"
_TOTAL = re.compile(rf"{_SUM}|(sum|mean|average):?")
_WIDTH_CODE = re.compile(r"\d+[sdn]")  # the line that the US Geological Survey puts under its headers

Row = Sequence[Any]


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := str(cell).strip()) and text.lower() not in BLANKS]


def width_of(row: Row) -> int:
    return next((i for i in range(len(row), 0, -1) if str(row[i - 1]).strip()), 0)


def _names(row: Row) -> list[str]:
    names = [value_text(cell).strip() for cell in row]
    return [re.sub(r"^#\s+", "", names[0]), *names[1:]] if names else []  # numpy.savetxt comments its header out


def _lead(row: Row) -> str:
    return next((text for cell in row if (text := str(cell).strip().lower())), "")


def _is_words(row: Row) -> bool:
    return any(re.search(r"[^\W\d]", text) and not _NUMERIC.fullmatch(text) for text in _filled(row))


def find_header(head: Sequence[Row], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How good the best header is, as (names found, cells), and its position.

    It is the first row that holds the names, unless a later one that holds them is fuller, as a title can repeat a
    name. Where no row holds any, it is the first row of words that is as wide as most.
    """
    keys = {name_key(name) for name in wanted}
    widths = Counter(width for row in head if (width := width_of(row)))
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    found = []
    for row in head if keys else ():
        found.append(len(keys.intersection(map(name_key, _names(row)))))
        if found[-1] == len(keys) and _is_words(row) and width_of(row) >= usual:
            break
    if most := max(found, default=0):
        rivals = (i for i, count in enumerate(found) if count == most)
        best = max(rivals, key=lambda i: (_is_words(head[i]), min(width_of(head[i]), usual)))
        return (most, width_of(head[best])), best
    at = next((i for i, row in enumerate(head) if width_of(row) >= usual), 0)
    return (0, width_of(head[at]) if head and _is_words(head[at]) else 0), at


class Grid:
    """Where the wanted columns are, and which rows are data. `unit` is what the user's program calls a row."""

    def __init__(self, head: Sequence[Row], wanted: Sequence[str], name: str, unit: str) -> None:
        if not any(map(width_of, head)):
            raise InputError(f"{name} is empty.")
        self.name, self.unit = name, unit
        self.at = find_header(head, wanted)[1]
        self.header = head[self.at]
        names = _names(self.header)
        if wanted and not _is_words(names) and not set(wanted) <= set(names):
            raise InputError(f"{name} has no header: it starts with {names[0]!r}. Add a first row of column names.")
        places = [i for i, text in enumerate(names) if text]
        named = [names[i] for i in places]
        self.positions = {column: places[find_column(named, column)] for column in wanted or named}
        self.n_rows = 0
        """Of data so far, without the totals and notes at the end."""
        self._is_wide = width_of(self.header) > 1
        self._seen, self._first, self._last = self.at + 1, 0, 0
        self._footer: list[int] = []
        self._totals: Counter[str] = Counter()
        self._sums: dict[str, int] = {}
        """Where each word for a sum first starts a row."""

    @property
    def doubtful(self) -> str:
        """A pattern that the first cell matches in every row that may not be data."""
        words = "|".join(map(re.escape, [*sorted(BLANKS), str(self.header[0]).strip()]))
        return rf"(?i)^\s*(#|({words}|{_TOTAL.pattern}|{_WIDTH_CODE.pattern})\s*$)"

    def is_data(self, row: Row) -> bool:
        """Whether a row is anything but empty, a comment or the header again."""
        lead = _lead(row)
        if lead in BLANKS:  # NA is a missing value, which keeps its place; so is a lone cell that is written as ""
            return bool(lead) or self.unit == "line" and len(row) == len(self.header) == 1
        if lead.startswith("#") and (len(row) != len(self.header) or lead.startswith("# ") and width_of(row) == 1):
            return False
        return row != self.header and not all(_WIDTH_CODE.fullmatch(str(cell)) for cell in row)

    def take(self, count: int, row: Callable[[int], Row], doubtful: Iterable[int]) -> Array:
        """The positions of the data among the next `count` rows, of which only the `doubtful` can be anything else.

        Totals and notes are among them, since more data may follow: in the end, only the first `n_rows` count.
        """
        keep = np.ones(count, dtype=bool)
        for i in doubtful:
            keep[i] = self.is_data(cells := row(i))
            if _TOTAL.fullmatch(lead := _lead(cells)):
                self._totals[lead] += 1
                if re.fullmatch(_SUM, lead):
                    self._sums.setdefault(lead, self._seen + 1 + i)
        kept = np.flatnonzero(keep)
        places, end = self._seen + 1 + kept, len(kept)
        gaps = np.diff(places, prepend=self._footer[-1] if self._footer else self._last) - 1
        while end > (self.n_rows == 0) and self._is_footer(row(int(kept[end - 1])), int(gaps[end - 1])):
            end -= 1
        if end:
            self.n_rows += len(self._footer) + end
            self._first, self._last, self._footer = self._first or int(places[0]), int(places[end - 1]), []
        self._footer += places[end:].tolist()
        self._seen += count
        return kept

    def _is_footer(self, row: Row, gap: int) -> bool:
        lead = _lead(row)
        if _TOTAL.fullmatch(lead):
            return self._totals[lead] <= 1  # a word that recurs is a level
        if not self._is_wide:
            return gap >= HEAD  # a stray cell; after a shorter gap, the empty cells may be missing values
        alone = sum(bool(str(cell).strip()) for cell in row) == 1
        is_prose = not lead[:2].strip("-.,").isdigit() and (" " in lead or len(row) < len(self.header))
        return alone and (gap > 0 or is_prose)

    def notes(self) -> list[str]:
        """What was passed over, once every row has been taken."""
        if not self.n_rows:
            raise InputError(f"{self.name} has a header but no rows below it.")
        unit, gaps = self.unit, self._last - self._first + 1 - self.n_rows
        for word, place in self._sums.items():
            if place <= self._last and self.n_rows > 1 and (self._totals[word] == 1 or word.startswith("sub")):
                raise InputError(
                    f"{self.name} has {word[:60]!r} at the start of {unit} {place:,}, among the data, where a sum "
                    "would pass for an extreme. Delete the rows of totals, or rename this one if it is an observation."
                )
        notes = [f"{NUMBERING} from the first below the header: row 1 is {unit} {self._first:,}."]
        if gaps:
            notes.append(f"Passed over {plural(gaps, f'empty {unit}')} among the data. For a missing value, write NA.")
        if self._footer:
            left_out = plural(len(self._footer), unit)
            notes.insert(0, f"Left out {left_out} of totals or notes at the end, from {unit} {self._footer[0]:,}.")
        return notes
