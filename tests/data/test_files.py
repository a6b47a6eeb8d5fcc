import csv
import gzip
import io
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailcause import read_table
from tailcause.data import limits
from tailcause.errors import InputError


def read(text, columns=None, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), columns, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        ('x,y\n1,"1,234"\n2,"68,438"\n', [1234, 68438]),
        ("x,y\n1,1.234\n2,68.438\n", [1.234, 68.438]),
        ("x;y\n1,5;1.234\n2;68.438\n", [1234, 68438]),
        ("x;y\n1.5;1.234\n2;68.438\n", [1.234, 68.438]),
        ("x;y\n1;1,234\n2;68,438\n", [1.234, 68.438]),
        ("x;y\n1;1.234.567\n2;68.438\n", [1234567, 68438]),
        ("x\ty\n1\t1 234,5 €\n2\t−3 €\n", [1234.5, -3]),
        ('x,y\n1,"($1,200.50)"\n2,-$3\n3,4-\n', [-1200.5, -3, -4]),
        ("x;y\n1;12,5 %\n2;3%\n", [12.5, 3]),
        ("x;y\n1;1'234.5\n2;1,23,456\n", [1234.5, 123456]),
        ("x,y\n1,NA\n2,#N/A\n3,.\n4,\n5\n6,1e3\n", [*[np.nan] * 5, 1000]),
        ("x,y\n1,TRUE\n2,False\n", [1, 0]),
        ("  x    y\n  1  2.5\n 10  3.0\n", [2.5, 3]),
        ("# x y\n1 2.5\n10 3.0\n", [2.5, 3]),
        ("y,,\n\nx,y,z\n1,2,3\n4,5,6\n", [2, 5]),
        ("# a gauge, in metres\nx\ty\n5s\t14n\n1\t2\n", [2]),
        ("x,y\n1,2\nx,y\n3,4\n,\nTotal,6\nSource: the harbour office\n", [2, 4]),
        ("x,y\nmean,1\nhigh,2\nmean,3\n", [1, 2, 3]),
        ('x,y\n"two\nlines, with a comma",1\nb,2\n', [1, 2]),
        ("x,y\nTotal,1\nmen,2\nTotal,3\n", [1, 2, 3]),
        ("x,y\na,1\nb,2\nSubtotal,3\nTotal (all sites),3\n", [1, 2]),
        ("x,y\na,1\nTotal Energies,2\n", [1, 2]),
        ("x,y\n1,2\nNA,NA\n,\n3,4\n", [2, np.nan, 4]),
        ('y\n1\nNA\n""\n\n4\nNA\n', [1, np.nan, np.nan, 4, np.nan]),
        ("y\n1 200\n2 300\n", [1200, 2300]),
        ("x,y\r1,2\r3,4\r", [2, 4]),
    ],
)
def test_spellings_and_layouts(text, expected):
    np.testing.assert_array_equal(read(text, ["y"])["y"], expected)


@pytest.mark.parametrize(
    "spelt",
    ["2020-04-13", "13/04/2020", "4/13/2020", "13.4.20", "13 April 2020", "Apr 13, 2020", "13-Apr-20", "13apr2020"]
    + ["2020/04/13", "20200413", "Monday, April 13th, 2020", "2020-04-13T00:00:00+02:00", "4/13/2020 12:00 AM"]
    + ["2020 Apr 13th 0:00", "2020-04-13\u00a000:00"],
)
def test_spellings_of_a_date(spelt):
    assert read(f'x,d\n1,"{spelt}"\n', ["d"])["d"].tolist() == [pd.Timestamp("2020-04-13")]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%b %d, %Y, %I:%M %p", "%Y/%m/%dT%H:%M:%S", "%d.%m.%y  %H:%M"])
def test_days_and_times_of_day_that_recur_are_put_together_again(form):
    times = pd.Series(pd.date_range("2020-08-10", periods=200, freq="90min")).mask(lambda each: each.index == 7)
    table = read(pd.DataFrame({"y": 1, "d": times.dt.strftime(form)}).to_csv(index=False))
    assert table["d"].tolist() == times.tolist()


def test_seasons_are_not_months():
    assert read("d\n2010-11\n2011-12\n2012-13\n")["d"].tolist() == ["2010-11", "2011-12", "2012-13"]


def test_an_accent_is_one_level_however_it_is_encoded():
    assert read("g\ns\u00fcd\nsu\u0308d\n")["g"].nunique() == 1


def test_a_change_of_clocks_keeps_hours_apart():
    times = read("d\n2020-10-25T02:00+02:00\n2020-10-25T02:00+01:00\n", ["d"])["d"]
    assert times.diff().iloc[1] == pd.Timedelta(hours=1)


def test_an_open_decimal_mark_names_its_flag_and_the_flag_settles_it():
    text = "x;y\n1;68.438\n2;512\n"
    with pytest.raises(InputError, match=r"'y' has '68.438' in row 1, which could be 68.438 or 68438.*--decimal"):
        read(text, ["y"])
    assert read(text, ["y"], decimal=",")["y"].tolist() == [68438, 512]
    assert read(text, ["y"], decimal=".")["y"].tolist() == [68.438, 512]


def test_an_open_date_order_names_its_flag_and_the_flag_or_the_file_settles_it():
    with pytest.raises(InputError, match="'03/04/2020'.*--date-order"):
        read("d\n03/04/2020\n", ["d"])
    assert read("d\n03/04/2020\n", ["d"], date_order="mdy")["d"].dt.month.tolist() == [3]
    assert read("d,e\n03/04/2020,25/04/2020\n", ["d"])["d"].dt.month.tolist() == [4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("x,yy\n1,2\n", "no column 'y'. Did you mean 'yy'"),
        ("A title\n\nx;z\n1,5;2\n3;4\n", "columns are 'x', 'z'"),
        ("y,y\n1,2\n", "2 columns are named 'y'"),
        ("x,y\n1,2\n1,234,5\n", "Line 3 .* has 3 cells"),
        ('x,y\n"a,1\nb,2\nc,3\n', "quotation mark on line 2"),
        ("x;y\n1;1,5\n2;2,5\n3;3.5\n", "'3.5' in row 3"),
        ("x y z\n1 2 3\n4   6\n", "Line 3 .* has 2 cells"),
        ("x,y\nTotal,3\na,1\nb,2\n", "'total' at the start of line 2"),
        ("x,y\na,1\nSubtotal,1\nb,2\nSubtotal,2\n", "'subtotal' at the start of line 3"),
        ("y\tz\na\t1\tNA\nb\t2\tNA\n", "Line 2 .* has 3 cells"),
        ("x,y\n1,$5\n2,€5\n", "mixes units"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not a table"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0)[:-6], "cannot be unpacked"),
        (b"PAR1\x15 cut short", "Parquet file, but cannot be read"),
        (b"<stata_dta> cut short", "Stata file, but cannot be read"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content, ["y"])


def test_a_file_that_unpacks_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        read(gzip.compress(b"y\n" + b"1\n" * 1000))


def test_a_zip_must_hold_one_table():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.csv", "y\n1\n")
        archive.writestr("b.csv", "y\n2\n")
    with pytest.raises(InputError, match="holds 2 files: 'a.csv', 'b.csv'"):
        read(buffer.getvalue())


def test_rows_are_numbered_from_one_or_named_by_a_column():
    text = "Harbour gauge\n\nsite,y\n007,1\n\n07,-9999\n"
    table = read(text, ["y"], missing=[-9999])
    assert table["y"].isna().to_dict() == {1: False, 2: True}
    assert "row 1 is line 4" in table.attrs["notes"][0] and "1 empty line" in table.attrs["notes"][1]
    assert list(read(text, ["y"], label="Site").index) == ["007", "07"]
    assert list(read(text, categorical=["y"])["y"].cat.categories) == ["-9999", "1"]


def test_the_sheet_is_found_by_its_columns_its_name_or_its_number(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for title, table in {"About": {"note": ["text"]}, "North": {"y": [1]}, "South": {"y": [2]}}.items():
            pd.DataFrame(table).to_excel(book, sheet_name=title, index=False)
    assert [read_table(path, ["y"], sheet=sheet)["y"].item() for sheet in (None, "south", 3)] == [1, 2, 2]
    assert "not 'South'" in read_table(path, ["y"]).attrs["notes"][0]
    with pytest.raises(InputError, match="no sheet 'Suoth'. Did you mean 'South'"):
        read_table(path, sheet="Suoth")
    with pytest.raises(InputError, match="sheet does not apply"):
        read("y\n1\n", sheet=1)


def test_stata_gives_labels_and_the_numbers_that_were_typed(tmp_path):
    table = pd.DataFrame({"y": np.float32([1.58, np.nan]), "t": [0, 1]})
    table.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"t": {0: "no", 1: "yes"}})
    found = read_table(tmp_path / "a.dta")
    assert (found["y"].iloc[0], found["t"].tolist()) == (1.58, ["no", "yes"])


ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.text("abéüß ,;\"'", min_size=1, max_size=6).map(lambda text: f"k{text}k"),
        st.dates(date(1900, 1, 1), date(2099, 12, 31)),
    ),
    min_size=1,
    max_size=8,
)


@settings(max_examples=120)
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ",")]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    above=st.sampled_from([[], [["A title; of 3, words"], []]]),
)
def test_any_table_in_any_dialect_reads_back(rows, delimiter, marks, dates, encoding, ending, above):
    rows = [*rows, (1.5, "k", date(2020, 4, 13))]
    respell = str.maketrans(dict(zip(",.", marks, strict=True)))
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(
        [*above, ["Cost ", "KIND", "day"]]
        + [["NA" if v is None else f"{v:,.2f}".translate(respell), kind, day.strftime(dates)] for v, kind, day in rows]
    )
    table = read(text.getvalue().encode(encoding), ["cost", "kind", "day"])
    costs, kinds, days = zip(*rows, strict=True)
    np.testing.assert_array_equal(table["cost"], np.array(costs, dtype=float))
    assert (tuple(table["kind"]), tuple(table["day"].dt.date)) == (kinds, days)


@settings(max_examples=200)
@given(st.binary(max_size=40) | st.text('y1,;."\n\r \t#-é', max_size=40).map(lambda text: f"x,y\n{text}".encode()))
def test_any_bytes_give_a_table_or_a_message(content):
    try:
        assert list(read(content, ["y"])) == ["y"]
    except InputError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize(("last", "value"), [("1,234", 1.234), ("1.234", 1234), ("-1.234,5", -1234.5)])
def test_a_late_cell_follows_the_decimal_comma_of_the_rest(last, value):
    column = read("y;x\n" + "-0,5;1\n" * 300 + f"{last};1\n")["y"]
    assert (column.iloc[0], column.iloc[-1]) == (-0.5, value)
