"""Numbers and dates as a file spells them. Nothing is guessed that the file leaves open."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from tailcause.data.columns import as_text
from tailcause.data.dates import day_comes_first, looks_like_dates, parse_dates
from tailcause.errors import InputError

SAMPLE = 200
_UNIT = r"(?:US|CA|AU|NZ|HK|[ACRS])?[$€£¥₹₩₽₺%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|kr\.?|zł"
_SPACE = "[ \u00a0\u202f\u2009]"
_GAP = "[ \u00a0\u202f\u2009'’]"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, group, lakhs in ((".", f"(?:,|{_GAP})", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", rf"(?:\.|{_GAP})", ""))
}
_OTHER = {".": ",", ",": "."}
_COMPACT_DATE = r"(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"


def _matches(text: pd.Series, pattern: str) -> pd.Series:
    return text.str.fullmatch(f"(?:{pattern})").fillna(False).astype(bool)


def as_plain_floats(text: pd.Series) -> pd.Series | None:
    """The column as floats, if every cell is a plain number or blank."""
    try:
        return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index, name=text.name)
    except pa.ArrowInvalid:
        return None


def _bare(text: pd.Series) -> pd.Series:
    """Without currency and percent signs, and with every way of writing a negative number made a minus."""
    text = text.str.replace("[−–]", "-", regex=True).str.replace(f"{_SPACE}*(?:{_UNIT}){_SPACE}*", "", regex=True)
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def _readings(text: pd.Series) -> tuple[pd.Series, dict[str, pd.Series]]:
    """The bare cells, and which of them are numbers under each decimal mark."""
    bare = _bare(text)
    return bare, {mark: _matches(bare, pattern) for mark, pattern in _NUMBER.items()}


def _is_numeric(text: pd.Series, valid: dict[str, pd.Series]) -> bool:
    return 2 * (valid["."] | valid[","]).sum() > text.notna().sum()


def _proved(valid: dict[str, pd.Series]) -> set[str]:
    return {mark for mark in valid if (valid[mark] & ~valid[_OTHER[mark]]).any()}


def _with_point(text: pd.Series, mark: str, proved: bool) -> pd.Series | None:
    """`text` with a point for each `mark`, unless that could misread a separator of thousands."""
    has_points = text.str.contains(".", regex=False).any()
    if mark == ".":
        return text if proved or not has_points else None
    return text.str.replace(",", ".", regex=False) if proved and not has_points else None


@dataclass(frozen=True)
class Spelling:
    """What the user said about a file's conventions, and the rest of the file to consult where they said nothing."""

    decimal: str | None
    date_order: str | None
    delimiter: str | None
    others: pd.DataFrame

    def plain(self, text: pd.Series) -> pd.Series:
        """Text with its numbers and dates respelt as Python writes them. Any other cell is left as it is."""
        sample = text.dropna().head(SAMPLE)
        seen = _readings(sample)[1]
        # The usual case, at C speed: only one mark is used, and nothing else needs undoing.
        for mark in self.decimal or ".,":
            simple = _with_point(text, mark, proved=mark in _proved(seen))
            if simple is not None and as_plain_floats(simple) is not None:
                return simple
        if looks_like_dates(sample.head(20)):
            dates = parse_dates(text, self._day_first(text))
            return dates.astype(text.dtype).fillna(text)
        if not _is_numeric(sample, seen):
            return text
        bare, valid = _readings(text)
        _check_one_unit(text[valid["."] | valid[","]])
        mark = self.decimal or self._mark(text, bare, valid)
        if (clash := valid[_OTHER[mark]] & ~valid[mark]).any():
            raise InputError(
                f"Column {text.name!r} has {text[clash].iloc[0]!r} in row {text.index[clash][0]}, which is not a "
                f"number if the decimal mark is '{mark}', as {'--decimal says' if self.decimal else 'in other rows'}. "
                "Write every number of the column in one way."
            )
        digits = bare.str.replace(f"[{_OTHER[mark]}]|{_GAP}", "", regex=True).str.replace(",", ".", regex=False)
        return digits.where(valid[mark], text)

    def _mark(self, text: pd.Series, bare: pd.Series, valid: dict[str, pd.Series]) -> str:
        if _proved(valid):
            return max(valid, key=lambda mark: valid[mark].sum())
        open_cells = valid["."] & _matches(bare, ".*[.,].*")
        if not open_cells.any():
            return "."
        example = text[open_cells].iloc[0]
        # Commas between cells go with decimal points, and semicolons usually with decimal commas.
        if self.delimiter == "," and self._file_marks != {","}:
            return "."
        if len(self._file_marks) == 1 and (self.delimiter != "," or "," in example):
            return next(iter(self._file_marks))
        usual = "," if self.delimiter == ";" else "."
        if not self._file_marks and not bare[open_cells].str.contains(_OTHER[usual], regex=False).any():
            return usual
        digits = re.sub(r"[^\d.,]", "", example)
        raise InputError(
            f"Column {text.name!r} has {example!r} in row {text.index[open_cells][0]}, which could be "
            f"{digits.replace(',', '.')} or {re.sub('[.,]', '', digits)}, and the rest of the file does not settle it. "
            "Give the decimal mark with --decimal . or --decimal , (decimal= in read_table)."
        )

    def _day_first(self, text: pd.Series) -> bool | None:
        if self.date_order:
            return self.date_order == "dmy"
        own = day_comes_first(text.dropna().unique())
        if own is not None:
            return own
        orders = {day_comes_first(other) for other in self._other_texts if looks_like_dates(other.head(20))} - {None}
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _other_texts(self) -> list[pd.Series]:
        return [as_text(c[[isinstance(cell, str) for cell in c]]).dropna() for _, c in self.others.items()]

    @cached_property
    def _file_marks(self) -> set[str]:
        readings = [(text, _readings(text)[1]) for text in self._other_texts]
        return {mark for text, valid in readings if _is_numeric(text, valid) for mark in _proved(valid)}


def _check_one_unit(text: pd.Series) -> None:
    marked = text[text.str.contains(_UNIT)].str.replace(rf"[-+−–()\d.,]|{_GAP}", "", regex=True).drop_duplicates()
    if len(marked) > 1:
        first, second = (f"{text[row]!r} in row {row}" for row in marked.index[:2])
        raise InputError(f"Column {text.name!r} mixes units: it has {first} and {second}. Convert them to one.")


def compact_dates(values: pd.Series) -> pd.Series:
    """Whole numbers such as 20200403 as dates, if every one of them is a date."""
    filled = values.dropna()
    if not len(filled) or not filled.between(18e6, 22e6).all() or (filled % 1 != 0).any():
        return values
    text = values.astype("Int64").astype("string[pyarrow]")
    dates = pd.to_datetime(text.where(_matches(text, _COMPACT_DATE)), format="%Y%m%d", errors="coerce")
    return dates.dt.as_unit("us") if dates.count() == len(filled) else values
