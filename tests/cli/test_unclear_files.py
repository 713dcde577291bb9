"""Small files that could be taken for something else, run through the command."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import CHOICES, rows_of, save

import hclust_fast as hc
from hclust_fast._cli.main import main
from hclust_fast._cli.messages import likely_cause

P, GOWER = "--metric precomputed", "--metric gower"
TOWNS = (
    "town,x,y / Delft,1,2 / 's-Hertogenbosch,2,3 / Breda,3,1 / Gouda,4,5 / Cantu',5,5 / Como,6,1"
)
FOUR = ",a,b,c,d / a,0,1,4,5 / b,1,0,3,6 / c,4,3,0,2 / d,5,6,2,0"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """In a file's text, ' / ' separates the lines. The report, which is slow, is left empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hc.Groups, "report", lambda _, path, *a, **k: Path(path).touch())

    def command(content, options="", name="in.csv"):
        if isinstance(content, list):
            book, name = openpyxl.Workbook(), "in.xlsx"
            for row in content:
                book.active.append(row)
            content = book.save
        save(content.replace(" / ", "\n") + "\n" if isinstance(content, str) else content, name)
        return main([name, *CHOICES, "-k", "2", *options.split()]), capsys.readouterr().err

    return command


def labels():
    return [row[0] for row in rows_of("labels.csv")[1:]]


def heights():
    return np.load("out/linkage.npy")[:, 2].tolist()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b,c / ,, / 1,, / 4,3,", ""),
        ([["a", "b", "c"], [], [1], [4, 3]], ""),
        ("a,b,c / ,1,4 / ,,3 / ,,", ""),
        ("a,b,c / 0,1,4 / 1,0,3 / 4,3,0", ""),
        ("a / b,1 / c,4,3", "--no-header"),
        ("Title / a,0 / b,1,0 / c,4,3,0", "--no-header"),
        ("a\tb\tc / a / b\t1 / c\t4\t3", ""),
        ('"a" "b" "c" / "a"    / "b" 1   / "c" 4 3 ', ""),
        (",a,b,c / a,-,1,4 / b,1,-,3 / c,4,3,-", ""),
        (FOUR, "--features a b c"),
        (re.sub(r"(^| )\w?,", r"\1", FOUR), "--exclude d"),
        (FOUR.partition(" / ")[2], "--no-header --exclude d"),
        ("d" + FOUR, "--exclude d"),
        (FOUR.replace(",d", ",X4.d").replace(" d,", " 4-d,"), "--exclude 4-d"),
        ("4 / a 0 1 4 5 / b 1 0 3 6 / c 4 3 0 2 / d 5 6 2 0", "--format phylip --features a,b,c"),
        ("3 / a NA 1 4 / b 1 NA 3 / c 4 3 NA", "--format phylip"),
    ],
)
def test_three_items(run, content, options):
    status, notes = run(content, f"{P} {options}")
    assert status == 0, notes
    assert (labels(), heights()) == (["a", "b", "c"], [1, 3.5])


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("3 / ABCDEFGHIJ0.0 / ABCDEFGHIK1.0 0.0 / ABCDEFGHIL4.0 3.0 0.0", "ABCDEFGHIJ"),
        ("3 / Ecoli 0157 / Styph 2   1 / Bsub 168  4 3", "Ecoli 0157"),
        ("3 / Sequence_10 / Sequence_20 1 / Sequence_30 4 3", "Sequence_10"),
    ],
)
def test_the_diagonal_decides_where_phylip_names_end(run, content, first):
    assert run(content, name="in.phy")[0] == 0
    assert (labels()[0], heights()) == (first, [1, 3.5])


def test_an_item_is_left_out_of_an_array(run):
    square = np.array([[0, 9, 1, 4], [9, 0, 9, 9], [1, 9, 0, 3], [4, 9, 3, 0]])
    assert run(lambda name: np.save(name, square), f"{P} --exclude 1", "in.npy")[0] == 0
    assert (labels(), heights()) == (["0", "2", "3"], [1, 3.5])


def test_a_long_triangle_without_a_header(run):
    lines = [",".join([f"n{i}", *(str(i * i - j * j) for j in range(i))]) for i in range(60)]
    assert run("\n".join(lines), f"{P} --no-header")[0] == 0
    assert heights() == pytest.approx(hc.linkage(np.arange(60.0)[:, None] ** 2, "average")[:, 2])


@pytest.mark.parametrize(
    ("content", "options", "count", "note"),
    [
        (TOWNS, "--id town", 6, ""),
        (TOWNS, "--exclude town", 6, ""),
        (TOWNS[4:], "", 6, ""),
        ("t0\tt1 / g1\t1.5\t2.5 / g2\t1.6\t2.4 / g3\t8.5\t7.5 / g4\t8.4\t7.7", "", 4, ""),
        ('"len" "wid" / "1" 5.1 3.5 / "2" 4.9 3.1 / "3" 6.7 2.2', "", 3, ""),
        ("x / 1 735 / 2 320 / 3 325", "", 3, ""),
        ("GDP / country\t2020 / a\t1.5 / b\t2.5 / c\t9", "", 4, "line 1, 'GDP', is read as the h"),
        ("Survey / n\tc / a\tred / b\tblue / c\tred", GOWER, 4, "line 1, 'Survey', is read as"),
        ("Penguins,2020 / n,c,s / a,red,big / b,blue,small", GOWER, 3, "line 1, .* is read as"),
        ("#name, colour / a,red / b,blue / c,green", f"{GOWER} --skip-rows 0", 3, ""),
        ("gene,s1,s2,s3 / g1,1,2,9 / g2,3,4,1", "--transpose", 3, "'gene' names the features"),
        ("gene,id_1,id_2,id_3 / ID,1,2,9 / g2,3,4,1", "--transpose", 3, ""),
        ("s1,s2,s3 / 1,2,9 / 3,4,1", "--transpose", 3, ""),
        (FOUR, "--similarity 9", 4, "diagonal's zeros"),
    ],
)
def test_files_that_are_read(run, content, options, count, note):
    status, notes = run(content, options)
    assert status == 0, notes
    assert len(labels()) == count
    assert re.search(note, notes)


@pytest.mark.parametrize(
    "content", ["x,y / 1,2 / , / 5,2 / 9,5", [["x", "y"], [1, 2], [], [5, 2], [9, 5]]]
)
def test_rows_keep_their_numbers_and_features_count_once(run, content):
    assert "passed over row 2" in run(content, "--features x x y")[1]
    assert (labels(), heights()[0]) == (["1", "3", "4"], 4)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("NA NA NA / 1 NA NA / 4 3 NA", P, "--no-header"),
        ("a / b,1 / c,4,3 / d,5,6,2", P, "--no-header"),
        ("a,NA,NA / b,3,4 / c,5,9 / d,1,1", GOWER, "--no-header"),
        ('n,c,x / "Smith, J",red,1 / b,",2 / c,",9 / d,blue,4', f"--id n {GOWER}", "line 3 opens"),
        ("gene,entrez_id,s1,s2 / g1,7157,1,2 / g2,672,3,9", "--transpose", "'entrez_id'.*--id"),
        ("gene,s1,s2 / 7157,1,2 / 672,3,9", "--transpose", "'gene'.*--id.*--exclude.*--features"),
        ("year,s1,s2 / 2001,1.5,2 / 2002,3,9", "--transpose", "'year'.*--id"),
        ("gene,desc,s1,s2 / g1,foo,1,2 / g2,bar,3,9", "--transpose", "--exclude desc"),
        ("gene,s1,s2 / g1,1,2 / g2,3,9", "--transpose --exclude g1 g2", "no row left"),
        ("no,x / 1,2 / 2,4 / , / 3,2 / 4,4 / 5,2", "", "'no' only counts"),
        ("s,X11,X22,X33 / 11,0,1,4 / 22,1,0,3 / 33,4,3,0", "", P),
        ("11,0,1,4 / 22,1,0,3 / 33,4,3,0", "--no-header", P),
        (FOUR, "--exclude d", P),
        (",a,b,c,grp / a,0,1,4,1 / b,1,0,3,2 / c,4,3,0,1", "", P),
        (",a,b,c / b,1,0,0 / c,4,3,0 / d,5,6,2", "", P),
        (",a,b,c.d / c d,4,3,0 / b,1,0,3 / a,0,1,4", "", P),
        ("3 / a 0 1 4 / a 1 0 3 / c 4 3 0", "--format phylip", "line 3 .* repeats the name 'a'"),
        ("3 / a 0 1 4 / b 1 0 3 / c 4 3 0", P, "--format phylip"),
        ([["my a"], ["x", "p"], ["y", "q"], ["z", "r"]], GOWER, "--skip-rows 1.*--skip-rows 0"),
        ("#name, colour / a,red / b,blue / c,green", GOWER, "a title or the header"),
        ('"x" / 1,5 / 2,5 / 9,1', "", "has 1 field,.*--decimal ,"),
        ("size / 10 mm / 20 mm / 35 mm", GOWER, "--delimiter tab"),
        ("pop / 1 200 / 3 400 / 9 100", "", "--delimiter tab"),
        (",a,b,c / a,1,0,0 / b,,1,0 / c,0,0,1", "--similarity 1", "missing"),
        (",a,b,c,d / a,0 / b,1,0 / c,4,3,0 / d,5,6,2,0", "", f"line 2 .*{P}"),
        ("a,b / 1,2 / 3,4 /  / c,d,e / 1,2,3 / 4,5,6 / 7,8,9", "", "line 2 .*--skip-rows if"),
        (FOUR.replace("a,0,1", "a,0,2"), P, "--symmetrize mean, min or max"),
    ],
)
def test_files_that_are_refused(run, content, options, message):
    status, error = run(content, options)
    assert (status, error.count("\n")) == (1, 1)
    assert re.search(message, error)


def test_columns_that_r_respelled_are_matched_to_their_rows(run):
    square = pd.DataFrame(
        [[4, 3, 0], [1, 0, 3], [0, 1, 4]], ["c d", "b", "1a"], ["X1a", "b", "c.d"]
    )
    assert run(square.to_csv, P)[0] == 0
    assert (labels(), heights()) == (["c d", "b", "1a"], [1, 3.5])


def test_saved_row_names_explain_no_error():
    saved = "saved row names are not clustered: column0"
    assert (likely_cause([saved]), likely_cause([saved, "line 1"])) == ("", " (line 1)")
