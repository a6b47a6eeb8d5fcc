"""Formats that declare each column's type: Parquet, Arrow and Stata. Only the wanted columns are read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.stata import StataReader
lazy from pyarrow.parquet import ParquetFile

from tailcause.data.frames import find_column
from tailcause.data.labels import with_labels
from tailcause.data.limits import check_bytes, check_size
from tailcause.data.rows import NUMBERING
from tailcause.data.spelling import Cells, Spelling
from tailcause.errors import InputError

STATA_CELLS = 2_000_000
"""Read at a time, since Stata stores whole rows."""
_EXACT = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_TEXT = dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))


def _sources(names: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """The file's name for each wanted column."""
    return {column: names[find_column(names, column)] for column in wanted or names}


def _check_rows(rows: int, columns: int, name: str) -> None:
    if not rows:
        raise InputError(f"{name} has no rows.")
    check_size(rows, columns)


def read_arrow(file: IO[bytes], wanted: Sequence[str], name: str, spelling: Spelling, parquet: bool) -> Cells:
    import_module("pandas.core.arrays.arrow.extension_types")  # or a period would be read as a whole number
    reader = ParquetFile(file, pre_buffer=False) if parquet else pa.ipc.open_file(file)
    schema = reader.schema_arrow if parquet else reader.schema
    # pandas stores an index of evenly spaced numbers, such as years, as its ends alone.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {str(r["name"]): r for r in indexes if isinstance(r, dict) and r["name"] not in (None, *schema.names)}
    sources = _sources([*ranges, *(n for n in schema.names if not n.startswith("__index_level_"))], wanted)
    stored = [source for source in dict.fromkeys(sources.values()) if source not in ranges]
    if parquet:
        _check_rows(reader.metadata.num_rows, len(sources), name)
        groups = map(reader.metadata.row_group, range(reader.num_row_groups))
        parts = (group.column(j) for group in groups for j in range(group.num_columns))
        check_bytes(sum(part.total_uncompressed_size for part in parts if part.path_in_schema in stored), name)
        table = reader.read(stored, use_threads=False)
    else:

        def only(columns: list[str]) -> pa.ipc.RecordBatchFileReader:
            fields = [schema.get_field_index(column) for column in columns]
            return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))

        first = only(stored[:1])
        _check_rows(sum(len(first.get_batch(i)) for i in range(first.num_record_batches)), len(sources), name)
        table = only(stored).read_all()
    read = {source: _series(table[source]) for source in stored}
    read |= {source: pd.Series(np.arange(r["start"], r["stop"], r["step"])) for source, r in ranges.items()}
    return _cells({column: read[source] for column, source in sources.items()}, spelling, [])


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        column = column.cast(pa.dictionary(pa.int64(), pa.large_string(), column.type.ordered))
    elif pa.types.is_decimal(column.type):  # by way of text, which rounds to the nearest float
        text = column.cast(pa.string())
        column = text.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            column = text.cast(pa.int64())
    types = _TEXT | (_EXACT if column.null_count else {})
    return column.to_pandas(date_as_object=False, types_mapper=types.get)


def read_stata(file: IO[bytes], wanted: Sequence[str], name: str, spelling: Spelling) -> Cells:
    with StataReader(file, convert_categoricals=False) as reader:
        names = list(reader.variable_labels())
        sources = _sources(names, wanted)
        # pandas has no public way to ask for the number of rows, or for a variable's format and set of labels.
        n_rows, sets = reader._nobs, dict(zip(names, reader._lbllist, strict=True))
        forms = dict(zip(names, reader._fmtlist, strict=True))
        _check_rows(n_rows, len(sources), name)
        step, stored = max(STATA_CELLS // len(names), 1), list(dict.fromkeys(sources.values()))
        table = pd.concat([reader.read(step, columns=stored) for _ in range(0, n_rows, step)], ignore_index=True)
        labels = reader.value_labels()
    # A year is stored and shown as its number. As a date, it would make a trend one per day.
    table = table.assign(**{each: table[each].dt.year for each in stored if forms[each].startswith("%ty")})
    notes: list[str] = []
    columns = {
        column: with_labels(table[source].rename(column), labels.get(sets[source], {}), spelling.missing, notes)
        for column, source in sources.items()
    }
    return _cells(columns, spelling, notes)


def _cells(columns: dict[str, pd.Series], spelling: Spelling, notes: list[str]) -> Cells:
    texts = [column.head(500).tolist() for column in columns.values() if column.dtype.kind == "O"]
    others = list(zip(*texts, strict=True))
    return Cells(columns, replace(spelling, others=others), [*notes, f"{NUMBERING} from 1."], typed=True)
