"""The code in the docs runs, and prints what they show."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

import hclust_fast as hc
from hclust_fast._cli.main import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _beside_the_tables(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    for table in ROOT.glob("docs/*.csv"):
        shutil.copy(table, tmp_path / "docs")
    monkeypatch.chdir(tmp_path)


def test_the_workflow():
    flags = doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(str(ROOT / "docs" / "workflow.md"), False, optionflags=flags)
    assert result.attempted > 20
    assert not result.failed


def test_the_evidence():
    flags = doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(str(ROOT / "docs" / "evidence.md"), False, optionflags=flags)
    assert result.attempted > 10
    assert not result.failed


def test_the_batch_jobs():
    page = ROOT / "docs" / "batch-jobs.md"
    result = doctest.testfile(str(page), False)
    assert result.attempted > 10
    assert not result.failed
    for command in re.findall(r"hclust-fast (.*)", page.read_text().replace("\\\n", "")):
        assert main(shlex.split(command)) == 0
    assert Path("texts/medoids.csv").read_text().split()[1:] == ["b,0,3", "d,1,1", "e,2,1"]
    assert Path("hits/medoids.csv").read_text().split()[1:] == ["g2,0,3", "g4,1,1", "g5,2,1"]


def test_the_heat_maps():
    page = ROOT / "docs" / "heat-maps.md"
    result = doctest.testfile(str(page), False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted > 10
    assert not result.failed
    command = re.search(r"hclust-fast (.*)", page.read_text().replace("\\\n", ""))[1]
    assert main(shlex.split(command)) == 0
    assert Path("leukaemia/heatmap.pdf").read_bytes().startswith(b"%PDF")


def test_the_readmes_command(capsys):
    text = (ROOT / "README.md").read_text().replace("\\\n", "")
    assert main(shlex.split(re.search(r"hclust-fast (.*)", text)[1])) == 0
    assert re.search(
        r"161 .*\n.* 58 .*\n.* 123 |161 .*\n.* 123 .*\n.* 58 ", capsys.readouterr().out
    )


@pytest.mark.parametrize(
    "name",
    [
        "_analysis.api",
        "_analysis.tree",
        "_analysis.groups",
        "_analysis.change",
        "_analysis.comparison",
        "hierarchy",
        "sklearn",
    ],
)
def test_every_public_docstring_has_an_example_that_runs(name):
    module = importlib.import_module(f"hclust_fast.{name}")
    finder = doctest.DocTestFinder(exclude_empty=False)
    found = finder.find(module, extraglobs={"hc": hc})
    public = [
        test
        for test in found
        if re.fullmatch(r"(\.[a-zA-Z]\w*)+", test.name[len(module.__name__) :])
    ]
    assert public
    for test in public:
        *owners, last = test.name[len(module.__name__) + 1 :].split(".")
        member = getattr(getattr(module, owners[0]) if owners else module, last)
        assert test.examples or isinstance(member, property) or last.startswith("set_"), test.name
        assert not doctest.DocTestRunner().run(test).failed, test.name
