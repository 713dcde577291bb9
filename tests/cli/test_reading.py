"""Every line of a file is the header, a row, named in a note, or the cause of a refusal."""

import csv
import datetime
import gzip
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from commands import read, rows_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hclust_fast._cli.csv_output import write_csv
from hclust_fast._cli.formats import delimited
from hclust_fast._cli.header import MISSING

PENGUINS = (Path(__file__).parents[2] / "docs" / "penguins.csv").read_text()
TABLE = "name,a,b\np,1.5,10\nq,2.5,11\nr,8.5,19\n"
EXPECTED = {"p": [1.5, 10], "q": [2.5, 11], "r": [8.5, 19]}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_row(frame):
    return dict(zip(frame.index, frame.to_numpy().tolist(), strict=True))


def sheet(*rows):
    def write(name):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)

    return write


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (TABLE.replace("\np", "\r\np").replace("\nr", "\rr"), "", ""),
        (TABLE.replace("\nq", "\n   \nq"), "", ""),
        (TABLE.replace(",", "|"), "", ""),
        (TABLE.replace(",", "   "), "", ""),
        (TABLE.replace(",", "§"), "--delimiter §", ""),
        (TABLE.replace(",", "\t"), r"--delimiter \t", ""),
        (TABLE.replace("\n", ",\n").replace("b,", "b"), "", ""),
        (TABLE.replace("b\n", "b,\n"), "", ""),
        (TABLE.replace("10\n", "10,,\n"), "", ""),
        (TABLE.replace("name", "NAME "), "", ""),
        (("\ufeff" + TABLE).encode("utf-16-be"), "--encoding utf-16", ""),
        (TABLE.encode("utf-16-be"), "--encoding UTF_16_BE", ""),
        ("sep=;\n" + TABLE.replace(",", ";"), "", "line 1, 'sep=;'"),
        ("A title,,\n,,\n" + TABLE, "", "line 1, 'A title,,'"),
        ("Birds, May\n" + TABLE, "", "line 1, 'Birds, May'"),
        ("# one, two, three\n" * 99 + TABLE, "", "94 more, up to line 99"),
        (TABLE.replace("\nq", "\n# a remark\nq"), "", "line 3, '# a remark'"),
        ('An "odd title\n1,2\n' + TABLE + "Total,12.5,40\n\n", "--skip-rows 2 --skip-footer 1", ""),
    ],
)
def test_one_table_in_many_forms(content, options, note):
    frame, notes = read(content, "--id", "name", *options.split())
    assert (by_row(frame), list(frame)) == (EXPECTED, ["a", "b"])
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    "ids",
    [
        ["Delft", "'s-Hertogenbosch", "Breda", "Gouda", "Cantu'", "Como"],
        ['5" nail', "screw", '7" nail'],
        ['"Weird Al" Yankovic', "Cher", "Sting"],
        ['"unclosed', "b", "c"],
        ["#1", "#2", "3"],
        ["NA", "007", " padded ", "1e3", ""],
        ["x" * 3_000_000, "b"],
        ["k__B;p__F;c__C;o__C;g__a", "k__B;p__F;c__C;o__C;g__b"],
    ],
    ids=range(8),
)
@pytest.mark.parametrize("mark", ",\t")
def test_unquoted_ids_come_back_as_written(ids, mark):
    lines = [("#OTU ID", "x", "y"), *((text, str(i), "0.5") for i, text in enumerate(ids))]
    frame, _ = read("\n".join(map(mark.join, lines)), "--id", "#OTU ID")
    assert by_row(frame) == {text: [i, 0.5] for i, text in enumerate(ids)}


def test_a_late_quote():
    frame, _ = read("name,x\n" + "a,1\n" * 25_000 + '"Smith, J",2\n', "--id", "name")
    assert (len(frame), frame.index[-1]) == (25_001, "Smith, J")


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        (
            "t0\tt1\ng1\t1.5\t2.5\ng2\t1.6\t2.4\n",
            ["t0", "t1"],
            {"g1": [1.5, 2.5], "g2": [1.6, 2.4]},
        ),
        (
            '"len" "wid"\n"1" 5.1 3.5\n"2" 4.9 3.1\n',
            ["len", "wid"],
            {"1": [5.1, 3.5], "2": [4.9, 3.1]},
        ),
        (
            '"a" "b"\n"1" "x, y" "p"\n"2" "z, w" "q"\n',
            ["a", "b"],
            {"1": ["x, y", "p"], "2": ["z, w", "q"]},
        ),
        ("a\tb\ng1\tx\tp\ng2\tz\tq\n", ["a", "b"], {"g1": ["x", "p"], "g2": ["z", "q"]}),
        ('"a"\n"1" "red"\n"2" "blue"\n', ["a"], {"1": ["red"], "2": ["blue"]}),
        ("a\ng1\t3\ng2\t4\n", ["a"], {"g1": [3], "g2": [4]}),
        ("10\t20\ng1\t3\t5\ng2\t4\t6\n", ["10", "20"], {"g1": [3, 5], "g2": [4, 6]}),
        (",,a\nx,1,2.5\nx,2,3.5\n", ["a"], {("x", "1"): [2.5], ("x", "2"): [3.5]}),
        ("T,t\n1,2\n3,4\n", ["T", "t"], {1: [1, 2], 2: [3, 4]}),
        ("a,a\n1,2\n3,4\n", ["a", "a_1"], {1: [1, 2], 2: [3, 4]}),
        ("c,x\n1_11,1\n11_1,2\n", ["c", "x"], {1: ["1_11", 1], 2: ["11_1", 2]}),
        ('"a\r\nb",c\r\n1,2\r\n3,4\r\n', ["a\r\nb", "c"], {1: [1, 2], 2: [3, 4]}),
        ("city\nNew York\nSan Jose\n", ["city"], {1: ["New York"], 2: ["San Jose"]}),
        ("k,x\né,1\ne\u0301,2\n é ,3\né,4\n", ["k", "x"], {i: ["é", i] for i in range(1, 5)}),
    ],
)
def test_names_and_values(content, columns, rows):
    frame, _ = read(content)
    assert (list(frame), by_row(frame)) == (columns, rows)


def test_options_choose_columns_and_rows():
    assert by_row(read("T,t\n1,2\n3,4\n", "--features", "t")[0]) == {1: [2], 2: [4]}
    assert by_row(read("x\n1,5\n2,5\n", "--decimal", ",")[0]) == {1: [1.5], 2: [2.5]}
    content = "n,x\nit\u2019s €,1\n".encode("cp1252")
    assert by_row(read(content, "--encoding", "windows-1252", "--id", "n")[0]) == {
        "it\u2019s €": [1]
    }
    assert (
        by_row(read(gzip.compress(TABLE.encode()), "--id", "name", name="in.csv.gz")[0]) == EXPECTED
    )
    assert list(read(TABLE, "--exclude", "name,a")[0]) == ["b"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_transposing(suffix):
    genes = pd.DataFrame(
        {"gene": list("pqq"), "about": list("xyz"), "s1": [1, 2, 3], "s2": [4.5, 5, 6]}
    )
    write = getattr(genes, "to_excel" if suffix == "xlsx" else f"to_{suffix}")

    def transposed(*options):
        frame, _ = read(
            lambda name: write(name, index=False), "--transpose", *options, name=f"in.{suffix}"
        )
        return list(frame), by_row(frame)

    assert transposed("--exclude", "about") == (
        ["p", "q", "q_1"],
        {"s1": [1, 2, 3], "s2": [4.5, 5, 6]},
    )
    assert transposed("--id", "about", "--exclude", "gene", "y")[1] == {
        "s1": [1, 3],
        "s2": [4.5, 6],
    }
    assert transposed("--features", "s2", "p") == (["p"], {"s2": [4.5]})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b,c\n" + "1,2,3\n" * 200 + "1,2,3,4\n" * 100, "", "line 202 has 4 fields"),
        (
            "a,b,c\n" + "1,2,3\n" * 3 + "1,2,3,4\n" * 100,
            "",
            "line 2 has 3 fields",
        ),
        ("a,b,c\n" + "1,2,3\n" * 9 + "\nw,x,y,z\n" + "1,2,3,4\n" * 3, "", "line 12 has 4 fields"),
        ("a,b\n1,2\n\nw,x,y,z\n" + "1,2,3,4\n" * 3, "", "line 1 has 2 fields, but line 4 has 4"),
        ("Penguins\n" + PENGUINS + "Source: Palmer\n", "", "line 347 has 1 field.*--skip-footer"),
        ('a,b\n"x\ny",1\nz\n', "", "line 4 has 1 field"),
        ("x\n" + "1\n" * 99 + "1,2\n", "", "line 101 has 2 fields"),
        ("x\n1,5\n2,3\n", "", "--decimal ,"),
        ('"a","b"\n"x",1\n"y', "", "line 3 opens a quote"),
        ('n,x,y\na,0,1\n",1,2\nb,3,4\n",5,6\n', "", "line 3 opens a quote.*--no-quotes"),
        ("d,x\n2024-01-05,1\n2024-02-05,2\n", "", "'2024-01-05', a date.*--exclude d"),
        ("d,x\n3.5 mm,1\n4 mm,2\n", "", "a number with a unit"),
        ("d;x\n1.234,5;1\n4,5;2\n", "--decimal ,", "thousands separators"),
        ("gene_id,s1\n7157,1\n672,2\n", "--transpose", "looks like an id"),
        ("Who,Size,\n" + TABLE, "", "lines 1 and 2 both look like a header"),
        (TABLE, "--id nmae", "did you mean 'name'"),
        (TABLE, "--exclude z", "--exclude names 'z'.*choose from 'name', 'a', 'b'"),
    ],
    ids=range(17),
)
def test_refusals(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, *options.split())


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["name", None], ["a", "red"], ["b", "blue"]], [["a", "red"], ["b", "blue"]]),
        ([["My name"], ["a", "red"], ["b", "red"]], [["a", "red"], ["b", "red"]]),
        ([["x"], [3, 1], [5, 2]], [[3, 1], [5, 2]]),
        ([["Survey"], ["k", "x"], ["a", 1], ["b", 2]], [["a", 1], ["b", 2]]),
        (
            [["A survey"], [], ["k", "c"], ["a", "red"], ["b", "blue"]],
            [["a", "red"], ["b", "blue"]],
        ),
        ([["x", "y"], [0.1 + 0.2, True], [1e-300, False]], [[0.3, True], [1e-300, False]]),
    ],
)
def test_workbooks(rows, expected):
    assert read(sheet(*rows), name="in.xlsx")[0].to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sheet(["x", "y"], [1, "=A2*2"], [2, "=A3*2"]), "cell B2 holds a formula with no saved"),
        (sheet(["x", "d"], [1, datetime.date(2024, 1, 5)]), "a date or time"),
        (b"PK\x03\x04 cut short", "cannot read in.xlsx as a workbook"),
    ],
)
def test_workbooks_that_are_refused(content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name="in.xlsx")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1001, 1004, name="customer"),
        pd.RangeIndex(5, 8),
        pd.Index([Decimal(10**37 + i) for i in range(3)], name="key"),
        pd.Index([2**62 + i for i in (0, 2, 1)], name="A"),
        pd.Index([3, 1, 2], name="a"),
        pd.MultiIndex.from_arrays([list("xxy"), [1, 2, 1]]),
    ],
)
def test_the_index_of_a_parquet_file(index):
    frame, _ = read(pd.DataFrame({"a": [1.0, 2, 9]}, index).to_parquet, name="in.parquet")
    ids = [tuple(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]
    assert (list(frame), by_row(frame)) == (["a"], dict(zip(ids, [[1], [2], [9]], strict=True)))


def test_parquet_keeps_the_order_of_categories():
    levels, sizes = ["XS", "S", "M", "L", "XL"], ["L", "XS", "XL"]
    for write in (
        pd.DataFrame({"size": pd.Categorical(sizes, levels, ordered=True)}).to_parquet,
        pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(levels))}).write_parquet,
    ):
        assert read(write, name="in.parquet")[0]["size"].dtype == pd.CategoricalDtype(levels, True)
    write = pd.DataFrame({"grade": pd.Categorical([10, 1, 100], ordered=True)}).to_parquet
    assert read(write, name="in.parquet")[0]["grade"].cat.codes.tolist() == [1, 0, 2]


def with_csv_module(quoting, delimiter):
    def write(frame, name):
        with open(name, "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=quoting, delimiter=delimiter)
            writer.writerows([frame.columns, *frame.itertuples(index=False)])

    return write


def like_r(separator, escaped_quote, has_corner):
    """`write.table` and `write.csv`, with the first column as row names."""

    def write(frame, name):
        def field(value):
            return (
                f'''"{value.replace('"', escaped_quote)}"'''
                if isinstance(value, str)
                else repr(value)
            )

        header = [""] * has_corner + list(frame.columns[1:])
        lines = (
            separator.join(map(field, row)) for row in [header, *frame.itertuples(index=False)]
        )
        Path(name).write_bytes("".join(f"{line}\n" for line in lines).encode())

    return write


def with_openpyxl(frame, name):
    sheet(list(frame.columns), *frame.itertuples(index=False))(name)


def as_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


WRITERS = {
    "pandas.csv": lambda frame, name: frame.to_csv(name, index=False, lineterminator="\r\n"),
    "pandas.tsv": lambda frame, name: frame.to_csv(
        name, sep="\t", index=False, lineterminator="\r\n"
    ),
    "pandas.parquet": lambda frame, name: frame.to_parquet(name),
    "polars.csv": lambda frame, name: as_polars(frame).write_csv(name),
    "polars.txt": lambda frame, name: as_polars(frame).write_csv(name, separator=";"),
    "polars.parquet": lambda frame, name: as_polars(frame).write_parquet(name),
    "minimal.csv": with_csv_module(csv.QUOTE_MINIMAL, ","),
    "all.csv": with_csv_module(csv.QUOTE_ALL, ";"),
    "openpyxl.xlsx": with_openpyxl,
    "r.txt": like_r(" ", '\\"', False),
    "r.tsv": like_r("\t", '\\"', False),
    "r.csv": like_r(",", '""', True),
}
PIECES = [*"ab1 ,;|\t\n\r\"'#\\=-.é企😀", "\r\n", "NA", '""', ", "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
ROWS = st.lists(st.tuples(TEXTS, st.integers(-999, 999), TEXTS), min_size=2, max_size=8)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("has_arrow", [True, False])
@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(rows=ROWS, title=TEXTS)
def test_frames_with_awkward_text_come_back_whole(monkeypatch, name, has_arrow, rows, title):
    def storable(text):
        if name.endswith("xlsx"):  # XML has one line end, and openpyxl takes = for a formula
            return text.replace("\r", "").replace("=", "")
        # R does not escape a backslash, so it cannot read one back from before a quote.
        return re.sub(r'\\+(?="|\Z)', "", text) if name in ("r.txt", "r.tsv") else text

    if not has_arrow:
        monkeypatch.setattr(delimited, "_split_regular", lambda *_: None)
    columns = ["name", "x", storable(f"k{title}k")]
    rows = [
        (storable(text), x / 8, storable(f"c{kind}{i}")) for i, (text, x, kind) in enumerate(rows)
    ]
    frame = pd.DataFrame(rows, columns=columns)
    options = [] if name.startswith("r.") else ["--id", "name"]
    if name.startswith("r.") and not any(frame["name"].str.strip()):
        return  # R's row names are never all blank
    found, _ = read(lambda path: WRITERS[name](frame, path), *options, name=name)
    assert list(found) == columns[1:]
    assert list(found.itertuples(name=None)) == rows

    Path("out").mkdir(exist_ok=True)
    write_csv(found, Path("out/table.csv"))
    for (text, x, kind), row in zip(rows, rows_of("table.csv")[1:], strict=True):
        assert row[0] == text or (row[0] == f"'{text}" and re.match(r"\s*[-=\t\r]", text))
        assert row[1:] == [repr(x), kind]


def test_numbers_keep_every_bit():
    values = np.random.default_rng(0).normal(size=(300, 3)) * 10.0 ** np.arange(-150, 150)[:, None]
    values[::7, 1] = np.nan
    for missing in MISSING:
        frame, _ = read(
            pd.DataFrame(values, columns=list("abc")).to_csv(index=False, na_rep=missing)
        )
        assert_array_equal(frame, values)
