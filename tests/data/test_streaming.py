"""Text and sheets as other programs write them, and faults that lie beyond the first block."""

import bz2
import gzip
import io
import lzma
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tailcause import InputError, read_table
from tailcause.data import delimited, limits, unpacking
from tailcause.data.spelling import FLOAT, Spelling


def read(text, columns=None, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), columns, **options)


@pytest.mark.parametrize(
    ("site", "page"), [("Isère", "mac_roman"), ("München", "cp850"), ("Москва", "cp1251"), ("東京", "shift_jis")]
)
def test_another_code_page_spares_the_numbers_and_is_read_when_named(site, page):
    content = f"site,flow\n{site},1.5\nB,2.5\n".encode(page)
    assert read(content, ["flow"])["flow"].tolist() == [1.5, 2.5]
    assert read(content, encoding=page)["site"].tolist() == [site, "B"]
    try:
        said = read(content).attrs["notes"][0]
    except InputError as error:
        said = str(error)
    assert "--encoding" in said


@pytest.mark.parametrize("mark", [" ", "\t", ",", ";"])
def test_the_row_names_of_r_do_not_shift_the_columns(mark):
    text = '"flow"|"site"\n"1"|1.5|"a b"\n"2"|2.5|"c"\n'.replace("|", mark)
    assert read(text, ["flow", "site"]).to_dict("list") == {"flow": [1.5, 2.5], "site": ["a b", "c"]}


@pytest.mark.parametrize(
    "text",
    [
        '"flow" "note"\n"1" 1.5 NA\n"2" 2.5 NA\n',
        '"flow"\n"1" 1.5\n"2" 2.5\n',
        '"flow"\n"Elbe" 1.5\n"Oder" 2.5\n',
        '# Daily means\n"flow"\t"t"\n"1"\t1.5\t0\n"2"\t2.5\t1\n',
    ],
)
def test_row_names_beside_an_empty_column_a_lone_column_or_a_title(text):
    assert read(text, ["flow"])["flow"].tolist() == [1.5, 2.5]


def test_a_stray_cell_far_below_a_lone_column_is_no_value():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cell, value in {"A1": "y", "A2": 1.5, "A4": 2.5, "A9000": 700}.items():
        book.active[cell] = value
    book.save(file)
    assert read(file.getvalue(), ["y"])["y"].tolist() == [1.5, 2.5]


def test_a_separator_at_the_end_of_each_row_is_no_row_name():
    assert read("id\tflow\n1\t1.5\t\n2\t2.5\t\n", ["flow"])["flow"].tolist() == [1.5, 2.5]


def test_negative_whole_numbers_that_run_together_like_a_date_are_plain_numbers():
    rows = [["1304"], ["-12"], ["-25"]]
    assert Spelling(None, None, (), ",", rows).plain_form(0).type == FLOAT


@pytest.mark.parametrize("mark", [",", ";", "\t", "|"])
@pytest.mark.parametrize("code", ["007", " 007", '"007"', "12345678901234567"])
@pytest.mark.parametrize("column", [0, 1])
def test_a_late_code_among_whole_numbers_keeps_its_text(mark, code, column):
    late = mark.join([code, "7"] if column == 0 else ["7", code])
    table = read("\n".join([f"a{mark}b", *[f"0{mark}0"] * (delimited.HEAD - 1), late, f"7{mark}7", ""]))
    assert table.iloc[-2:, column].tolist() == [code.strip(' "'), "7"] and table.iloc[:, 1 - column].sum() == 14


def test_a_long_cell():
    assert read(f'flow,outline\n1.5,"{"1.5 2.5, " * 200_000}"\n2.5,"1 2"\n', ["flow"])["flow"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("12% 15 20%", [12, 15, 20]), ("12% 0.15 20%", [12, 15, 20]), ("0.12 15% 0.2", [0.12, 0.15, 0.2])],
)
def test_percentages_and_bare_numbers_come_on_one_scale(cells, expected):
    assert read("\n".join(["share", *cells.split()]))["share"].tolist() == expected


def test_a_bare_number_that_fits_either_scale_is_refused():
    with pytest.raises(InputError, match="could be 0.5% or 50%"):
        read("share\n0.4%\n0.5\n60%\n")


def test_spellings_of_a_level_are_merged_with_a_note():
    text = "g\nNew York\nnew york\nNew  York\nNew York\nNEW\u00a0YORK\nＮew York\nOhio\n"
    table = read(text)
    assert table["g"].tolist() == ["New York"] * 6 + ["Ohio"] and "'new york' as 'New York'" in table.attrs["notes"][-1]
    assert read("g\nAA\nAa\naa\n", exact_levels=True)["g"].nunique() == 3


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("stray", ["XFD200000", "XFD2"])
def test_a_stray_far_cell_is_no_part_of_a_sheets_table(stray, declared):
    book, file, rewritten = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["y", "t"], [1.5, 0], [2.5, 1]):
        book.active.append(row)
    book.active[stray] = "check"
    book.save(file)
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(rewritten, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) if declared else re.sub(rb"<dimension [^>]*>", b"", old.read(name)))
    assert read(rewritten.getvalue(), ["y", "t"]).to_dict("list") == {"y": [1.5, 2.5], "t": [0, 1]}


ROWS = [f"{i + 0.5},{i},k{i % 3},2020-01-{i % 28 + 1:02}" for i in range(60)]


def outcome(text):
    try:
        table = read(text, ["y", "n", "g", "d"])
    except InputError as error:
        return str(error)
    return table.astype(object).where(table.notna(), None).to_dict("list"), table.attrs


@pytest.mark.parametrize("place", [40, 59, 60])
@pytest.mark.parametrize(
    "line",
    ["", ",,,", "NA,NA,NA,NA", "y,n,g,d", "# checked", "Total,5,,", "1.5,2", "1.5,2,k0,2020-01-01,9", "Source: a gauge"]
    + ['"1,234.5","1,234",k0,13/01/2020', "1.5,007,k0,2020-01-01", "1.5,0x1F,k0,2020-01-01", "<0.1,2,K0,2020-02-30"]
    + ['1.5,2,"a\nb",2020-01-01', '1.5,2,"k0,2020-01-01', '1.5,2,5" pipe,2020-01-01', " 1.5 , 2 , k0 , 2020-01-01 "]
    + ["1.5, 007,k0,2020-01-01", '1.5,"007",k0,2020-01-01', "1.5,-9999,k0,2020-01-01", "1.5,NA,k0,2020-01-01"]
    + ["1.5,12345678901234567,k0,2020-01-01T05:00+02:00", "15%,2.5,🌊,2020-01-01", "inf,-3,-,20200101"],
)
def test_a_late_line_reads_as_it_would_among_the_first(line, place, monkeypatch):
    text = "\n".join(["y,n,g,d", *ROWS[:place], line, *ROWS[place:], ""])
    monkeypatch.setattr(delimited, "HEAD", 2000)
    whole = outcome(text)
    monkeypatch.setattr(delimited, "HEAD", 20)
    for size in (1, 200, 1 << 20):
        monkeypatch.setattr(delimited, "BLOCK", size)
        assert outcome(text) == whole, size


def test_streamed_values_equal_those_of_pandas(monkeypatch):
    monkeypatch.setattr(delimited, "HEAD", 5)
    monkeypatch.setattr(delimited, "BLOCK", 200)
    text = "\n".join(["y,n,g,d", *ROWS])
    assert read(text).to_dict("list") == pd.read_csv(io.StringIO(text), parse_dates=["d"]).to_dict("list")


def test_unused_columns_are_not_held(tmp_path):
    (path := tmp_path / "wide.csv").write_text("y,note\n1.5,🌊\n" + f"2.5,{'x' * 2000}\n" * 30_000, "utf-8")
    read("y\n1\n")
    tracemalloc.start()
    total, peak = read_table(path, ["y"])["y"].sum(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 75_001.5 and peak < path.stat().st_size / 3


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_too_many_lines_are_refused_before_the_rest_is_unpacked(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    rows = "\n".join(map(str, np.random.default_rng(0).integers(10**6, size=200_000)))
    with pytest.raises(InputError, match="more than 1,000 lines"):
        read(pack(f"y\n{rows}".encode())[:-20])  # its damaged end is never reached


def test_a_line_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_LINE", 500_000)
    with pytest.raises(InputError, match="has a line of over 0.5 MB"):
        read(gzip.compress(b"y\n" + b"1" * 2_000_000))
