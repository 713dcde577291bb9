"""What the report says, and how large its checks are."""

import re
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import hclust_fast as hc
from hclust_fast._analysis.report import work
from hclust_fast._analysis.space import Space


def blobs(count):
    return np.random.default_rng(0).normal(size=(count, 3)) + 20 * (np.arange(count) % 3)[:, None]


def page_of(groups, folder, **options):
    groups.report(folder / "report.html", **options)
    return re.sub('base64,[^"]*', "", (folder / "report.html").read_text("utf-8"))


def test_it_can_be_read_on_its_own(tmp_path):
    table = pd.DataFrame(blobs(31), [f"r{row}" for row in range(31)], list("xyz"))
    table.loc["r30", "y"] = np.nan
    groups, shares = hc.cluster(table, "complete", "none", missing="drop").cut(3), []
    page = page_of(groups, tmp_path, source="<birds>.csv", progress=shares.append)
    opening = re.search("</h1>\n<p>(.*)</p>", page)[1]
    for words in (
        "3 clusters, of 10, 10 and 10 rows",
        "very well separated",
        "every cluster comes",
    ):
        assert words in opening
    for words in ("&lt;birds&gt;.csv", version("hclust_fast"), "1 in 1 row (1 in y)", "farthest"):
        assert words in page
    assert "Cluster 1: 10 rows</summary>r1, r4, r7," in page
    assert "Left out: 1 row</summary>r30<" in page
    assert not re.search(r"sum of squares|interquartile|<t[dh]>\s*<|a sample of", page)
    assert shares == sorted(shares)
    assert len(shares) > 10


def test_noise_is_not_called_firm(tmp_path):
    noise = np.random.default_rng(0).normal(size=(40, 8))
    page = page_of(hc.cluster(noise, "ward", "none").cut(4), tmp_path)
    assert "may only divide a continuum" in page
    assert "no cluster comes back reliably" in page


def test_a_large_table_is_sampled_and_the_page_says_so(tmp_path, monkeypatch):
    groups, linked, link = hc.cluster(blobs(20_000), "ward", "none").cut(3), [], Space.link

    def counting(space, *arguments, **options):
        linked.append(len(space))
        return link(space, *arguments, **options)

    monkeypatch.setattr(work, "_LEAST_BUDGET", 2e8)
    monkeypatch.setattr(Space, "link", counting)
    page = page_of(groups, tmp_path)
    assert sum(linked) < 2 * 20_000
    for words in ("resampled from a sample of", "fitted to a sample of", "This check was left out"):
        assert words in page
    assert "every cluster comes back" in page
    assert "and 6,567 more" in page


@pytest.mark.parametrize("check", ["sensitivity", "stability", "influence"])
@pytest.mark.parametrize("max_memory", [None, "1GB"])  # refits side by side, and one at a time
def test_checks_show_progress(check, max_memory):
    groups = hc.cluster(blobs(12), "ward", "none", max_memory=max_memory, workers=1).cut(3)
    shares = []
    getattr(groups, check)(progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(shares) > 5


@pytest.mark.parametrize("rule", ["k", "dynamic", "height"])
def test_min_size_does_not_dissolve_clusters_that_are_far_apart(rule):
    tree = hc.cluster(blobs(90), "average", "none", max_height=10 if rule == "height" else None)
    if rule == "dynamic":
        groups = tree.cut_dynamic(min_size=20)
    else:
        groups = tree.cut(3, min_size=20) if rule == "k" else tree.cut(height=10, min_size=30)
    assert groups.k == 3
    assert groups.stability(20)["jaccard"].min() > 0.9


def test_the_clusters_that_come_back_are_counted(tmp_path):
    noise = np.random.default_rng(0).normal(size=(40, 8))
    noise[:10] = noise[:10] / 100 + 50
    page = page_of(hc.cluster(noise, "ward", "none").cut(5), tmp_path)
    assert "1 of the 5 can be found again reliably, but not clusters 1, 2, 3 and 4" in page


def test_one_row_without_a_cluster_is_singular():
    groups = hc.cluster([[0.0], [0.5], [9.0]], "single", "none").cut(height=1, min_size=2)
    assert "1 row, labelled -1" in repr(groups)
