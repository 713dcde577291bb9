import json
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from commands import rows_of, save
from numpy.testing import assert_allclose

import hclust_fast as hc
from hclust_fast._cli.main import main
from hclust_fast._cli.outputs import DEFAULT, FILES

CLEAN = "name,a,b\n007,1.5,10\nq,2.5,11\nr,8.5,19\ns,9.5,21\n"
POINTS = np.array([[1.5, 10], [2.5, 11], [8.5, 19], [9.5, 21]])
TABLE = pd.DataFrame({"name": ["007", "q", "r", "s"], "a": POINTS[:, 0], "b": POINTS[:, 1]})
EXPECTED = hc.linkage(POINTS, "ward")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(content, *options, name="in[1].csv"):
        save(content, name)
        defaults = ["--method", "ward", "--scale", "none", "--no-checks", "-o", "out"]
        return main([name, *defaults, *options]), capsys.readouterr().err

    return command


def workbook(name):
    with pd.ExcelWriter(name) as book:
        TABLE.to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["B1"] = "A title"


@pytest.mark.parametrize(
    ("content", "options", "name"),
    [
        (CLEAN, [], "in.csv"),
        (CLEAN.replace(",", "\t"), [], "in.tsv"),
        ("\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"), [], "it's a=b [1]*.csv"),
        ("A title\n\n" + CLEAN.replace("q,", "\n,,\nq,") + "\n,,\n", [], "in.csv"),
        (CLEAN.replace(",", ", ").replace("\n", ",\n"), [], "in.csv"),
        ("A title,,\n" + CLEAN, ["--skip-rows", "1"], "in.csv"),
        (CLEAN.replace(",", ";").replace(".", ","), ["--decimal", ","], "in.csv"),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"], "in.csv"),
        (TABLE.to_parquet, [], "in.parquet"),
        (workbook, [], "in.xlsx"),
    ],
)
def test_files_as_people_save_them(run, content, options, name):
    status, notes = run(content, "--id", "name", "-k", "2", *options, name=name)
    assert status == 0, notes
    assert rows_of("labels.csv") == [
        ["name", "cluster"],
        ["007", "0"],
        ["q", "0"],
        ["r", "1"],
        ["s", "1"],
    ]
    assert rows_of("summary.csv") == [
        ["cluster", "size", "a", "b"],
        ["0", "2", "2.0", "10.5"],
        ["1", "2", "9.0", "20.0"],
    ]
    assert_allclose(np.load("out/linkage.npy"), EXPECTED)
    with open("out/record.json") as file:
        assert hc.replay(json.load(file), TABLE).k == 2


@pytest.mark.parametrize(
    ("content", "options", "name"),
    [
        (lambda name: np.save(name, POINTS.astype(">f4")), ["--features", "0,1"], "in.npy"),
        (lambda name: np.save(name, hc.pdist(POINTS)), [], "in.npy"),
        (lambda name: TABLE[["a", "b"]].to_csv(name), [], "in.csv"),
        (lambda name: pd.DataFrame(POINTS).to_csv(name, index=False), [], "in.csv"),
        (lambda name: np.savetxt(name, POINTS, delimiter=","), ["--no-header"], "in.csv"),
        (CLEAN, ["--features", "a", "b"], "in.csv"),
    ],
)
def test_without_an_id_or_a_cut(run, content, options, name):
    status, notes = run(content, *options, name=name)
    assert (status, "cut at k = 2" in notes) == (0, True), notes
    assert [row[-1] for row in rows_of("labels.csv")] == ["cluster", *"0011"]
    assert_allclose(np.load("out/linkage.npy"), EXPECTED)


def test_choices_by_column(run):
    options = "--id name --scale a=range --transform b=log --feature-weight b=4 --missing drop"
    assert run(CLEAN + "t,NA,3\n", *options.split(), "--height", "0.5", "--checks")[0] == 0
    points = np.c_[hc.scale(POINTS[:, 0], "range"), 2 * np.log(POINTS[:, 1])]
    assert_allclose(np.load("out/linkage.npy"), hc.linkage(points, "ward"))
    assert rows_of("labels.csv")[-1] == ["t", "-1"]


@pytest.mark.parametrize("metric", [[], ["--method", "average", "--metric", "gower"]])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "A title,Made in May\na,b\n1,2\n3,4\n5,6\n",
            "row 1 holds 'a', a word among numbers.*--skip-rows",
        ),
        ("a;b\n1,5;2\n3,5;4\n", "row 1 holds '1,5'.*--decimal"),
        ("1,2\n3,4\n5,7\n", "looks like data.*--no-header"),
        ("a,b\n1,2\n4,5,9\n6,7,8\n9,1,2\n", "line 2 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 fields"),
        ("a,b\n1,2\n3,?\n5,6\n", r"column 'b', row 2 holds '\?'"),
        ("a,b\n1,2\n3,\n5,6\n", "column 'b', row 2 is missing.*--missing drop"),
        (CLEAN + "Total,22,61\n", "holds the sums"),
        ("CustomerID,visits\n1,2\n2,4\n3,2\n", "--id.*--exclude.*--features"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        ("é,b\n1,2\n3,4\n".encode("latin-1"), "--encoding"),
    ],
)
def test_an_unclear_file_is_one_line_and_no_result(run, tmp_path, content, message, metric):
    status, error = run(content, *metric)
    assert (status, error.count("\n")) == (1, 1)
    assert re.search(message, error)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (OSError("disk full"), 1)])
def test_a_failed_run_leaves_earlier_output_whole(run, tmp_path, monkeypatch, fault, status):
    run(CLEAN, "--id", "name", "-k", "2")
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert set(before) == {FILES[name] for name in DEFAULT}

    def fail(*_, **__):
        raise fault

    monkeypatch.setattr(hc.Groups, "report", fail)
    assert run(CLEAN, "--id", "name", "-k", "3")[0] == status
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_the_input_is_never_replaced(run, tmp_path):
    status, error = run(CLEAN, "--id", "name", "-o", ".", name="labels.csv")
    assert (status, "is the input" in error) == (1, True)
    assert (tmp_path / "labels.csv").read_text() == CLEAN


def test_names_stay_text_in_a_spreadsheet(run):
    content = '@id,"=a""",kind\n=1+1,1,+cmd\n-5,2,+cmd\n"x,\ny",9,-b\n'
    assert run(content, "--id", "@id", "-k", "2", "--method", "single", "--metric", "gower")[0] == 0
    assert [row[0] for row in rows_of("labels.csv")] == ["'@id", "'=1+1", "-5", "x,\ny"]
    assert [row[2:] for row in rows_of("summary.csv")] == [
        ["'=a\"", "kind"],
        ["1.5", "'+cmd"],
        ["9.0", "'-b"],
    ]


def test_a_wrong_option_is_one_line():
    code = "from hclust_fast._cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-P", "-c", code, "in.csv", "-o", "out"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "--method" in result.stderr


def indexed_parquet(name):
    TABLE.set_axis(pd.Index([900, 5, 70, 1], name="customer")).to_parquet(name)


@pytest.mark.parametrize(
    ("content", "name"),
    [(TABLE.to_csv, "in.csv"), (TABLE.to_excel, "in.xlsx"), (indexed_parquet, "in.parquet")],
)
def test_saved_row_names_are_no_feature(run, content, name):
    assert "saved row names" in run(content, "--id", "name", "-k", "2", name=name)[1]
    assert_allclose(np.load("out/linkage.npy"), EXPECTED)


def test_real_columns_rows_and_codes_are_kept(run):
    run("column1,column2\n1.5,10\n2.5,11\n8.5,19\n9.5,21\n", "-k", "2")
    assert_allclose(np.load("out/linkage.npy"), EXPECTED)
    sheet = pd.DataFrame([[1.5, None], *POINTS])
    options = ["--no-header", "--missing", "drop", "-k", "2"]
    run(lambda name: sheet.to_excel(name, index=False, header=False), *options, name="in.xlsx")
    assert [row[1] for row in rows_of("labels.csv")[1:]] == ["-1", *"0011"]
    run(
        "code\n01\n1\n01\n",
        "--method",
        "single",
        "--metric",
        "gower",
        "--kind",
        "code=nominal",
        "--height",
        "0",
    )
    assert rows_of("summary.csv")[1:] == [["0", "2", "01"], ["1", "1", "1"]]


def test_the_default_cut_heeds_min_size(run):
    assert run("x\n0\n1\n2\n10\n11\n12\n99\n", "--method", "single", "--min-size", "3")[0] == 0
    assert [row[1] for row in rows_of("labels.csv")[1:]] == [*"000111", "-1"]


def test_the_default_cut_finds_more_than_ten_groups(run):
    values = (10 * np.arange(14)[:, None] + [0, 0.1, 0.25]).ravel()
    assert "cut at k = 14" in run("x\n" + "\n".join(map(str, values)), "--method", "average")[1]


def test_a_carriage_return_starts_no_formula(run, tmp_path):
    assert run('id,x\n"a\r=1+1",1\n"\x01=2",2\nb;=3,9\n', "--id", "id", "-k", "2")[0] == 0
    written = (tmp_path / "out" / "labels.csv").read_bytes()
    assert written == b'id,cluster\n"a\r=1+1",0\n\'\x01=2,0\n"b;=3",1\n'


def test_every_level_of_the_row_names_is_written(run):
    assert run(",,a\nx,01,2.5\nx,02,3.5\n", "-k", "2")[0] == 0
    assert rows_of("labels.csv") == [["id", "id_1", "cluster"], ["x", "01", "0"], ["x", "02", "1"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method wrad", "did you mean 'ward'"),
        ("--metric cosin", "did you mean 'cosine'"),
        ("--scale zscor", "did you mean 'zscore'"),
        ("--transform bb=log", "--transform names 'bb'.*did you mean 'b'"),
        ("--method single --metric jaccard --scale zscore", "--scale none"),
        ("--similarity 1 --metric cosine", "--similarity .* need --metric precomputed"),
        ("-k 9", "-k must be"),
    ],
)
def test_errors_name_options_and_the_nearest_name(run, options, message):
    status, error = run(CLEAN, "--id", "name", *options.split())
    assert (status, error.count("\n")) == (1, 1)
    assert re.search(message, error)


def test_an_unknown_option_names_the_nearest(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(CLEAN, "--transpos")
    assert capsys.readouterr().err.endswith("did you mean --transpose?\n")


@pytest.mark.parametrize("name", ["in.npy", "in.xlsx", "in.parquet"])
def test_a_damaged_file_is_one_line(run, tmp_path, name):
    writers = {"npy": lambda name: np.save(name, POINTS), "xlsx": TABLE.to_excel}
    save(writers.get(name[3:], TABLE.to_parquet), name)
    whole, statuses = (tmp_path / name).read_bytes(), []
    for place in range(8, len(whole), len(whole) // 24):
        damaged = whole[:place] + b"(\xff'" + whole[place + 3 :]
        status, error = run(
            damaged, "--features", "0" if "npy" in name else "a", "-k", "1", name=name
        )
        statuses.append(status)
        assert status == 0 or error.count("\n") == 1
    assert 1 in statuses


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on the size of files")
def test_a_full_disk_is_one_line(run, tmp_path):
    resource = pytest.importorskip("resource")
    save("x\n" + "1\n2\n" * 5000, "in.csv")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    code = f"""import resource, sys
from hclust_fast._cli.main import main
import hclust_fast._analysis.report.page
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, {before[1]}))
sys.exit(main())"""
    options = [
        "in.csv",
        "--method",
        "ward",
        "--scale",
        "none",
        "-k",
        "2",
        "--no-checks",
        "-o",
        "out",
    ]
    result = subprocess.run([sys.executable, "-P", "-c", code, *options], capture_output=True)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert not (tmp_path / "out").exists()


def test_max_height_is_the_default_cut(run):
    assert run(CLEAN, "--id", "name", "--max-height", "2") == (0, "")
    assert [row[1] for row in rows_of("labels.csv")[1:]] == ["0", "0", "1", "2"]
    assert np.isinf(np.load("out/linkage.npy")[1:, 2]).all()
    assert run(CLEAN, "--id", "name", "--max-height", "2", "--height", "1") == (0, "")
    assert len(rows_of("summary.csv")) == 5
    status, error = run(CLEAN, "--id", "name", "--max-height", "2", "-k", "2")
    assert status == 1
    assert "stopped at --max-height 2.0 with 3 clusters" in error
    with pytest.raises(SystemExit):
        run(CLEAN, "--id", "name", "--max-height", "2", "--height", "3")
