"""Records of every format replay, and a damaged one is a ValueError."""

import copy
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hclust_fast as hc

DATA = Path(__file__).parents[1] / "data"
ARRESTS = pd.read_csv(DATA / "USArrests.csv", index_col=0)[:12]
UNUSUAL = json.loads((DATA / "records_1_unusual.json").read_text())
DIFFERENCES = abs(np.subtract.outer(*[ARRESTS["Murder"].to_numpy()] * 2))
SIMILARITIES = pd.DataFrame(100 - DIFFERENCES - np.tri(12, k=-1), ARRESTS.index, ARRESTS.index)


def through_json(groups):
    return json.loads(json.dumps(groups.record(), allow_nan=False))


@pytest.mark.parametrize("case", UNUSUAL)
def test_what_format_1_allowed_gives_the_same_tree(case):
    table = ARRESTS.assign(id=range(12))
    if case == "columns by position":
        table = pd.DataFrame(DIFFERENCES, ARRESTS.index, ARRESTS.index[::-1])
    record = copy.deepcopy(UNUSUAL[case]["record"])
    groups = hc.replay(record, table)
    assert record == UNUSUAL[case]["record"]
    assert_allclose(groups.tree.Z, UNUSUAL[case]["Z"], atol=1e-12)
    again = through_json(groups)
    assert again["format"] == 2
    assert again["method_args"] == {}
    assert_array_equal(hc.replay(again, table).tree.Z, groups.tree.Z)


def test_a_stored_record_of_format_2():
    stored = json.loads((DATA / "record_2.json").read_text())
    groups = hc.cluster(
        SIMILARITIES, "average", "none", "precomputed", similarity=100, symmetrize="max",
        optimal_ordering=True,
    ).cut(3)  # fmt: skip
    assert_array_equal(hc.replay(stored, SIMILARITIES).tree.Z, groups.tree.Z)
    new = through_json(groups)
    for entries in (new, stored):
        del entries["versions"], entries["route"]
    assert new == stored


@pytest.mark.parametrize("metric", ["minkowski", "gower", "precomputed"])
def test_any_damage_is_a_value_error_or_harmless(metric):
    table = SIMILARITIES if metric == "precomputed" else ARRESTS
    options = {"minkowski": {"p": 3}, "precomputed": {"similarity": 100, "symmetrize": "min"}}
    record = through_json(
        hc.cluster(table, "average", "none", metric, **options.get(metric, {})).cut(2)
    )
    parts = [record, record["cut"], record["data"], record["metric_args"], *record["features"][:1]]
    for part in parts:
        for key, good in list(part.items()):
            for bad in (None, "x", -1, [], [[1], 2], {"a": 1}, {1: 2}, [10**30], np.nan):
                part[key] = bad
                try:
                    hc.replay(record, table)
                except ValueError as error:
                    message = str(error)
                    assert len(message) < 250, message
            part[key] = good


@pytest.mark.parametrize("arguments", [None, [], {"q": 1}, {"p": "x"}, {"p": 0}, {"workers": 1}])
def test_bad_metric_args(arguments):
    record = through_json(hc.cluster(ARRESTS, "average", "none", "minkowski").cut(2))
    with pytest.raises(ValueError, match="the record is damaged"):
        hc.replay(record | {"metric_args": arguments}, ARRESTS)


def test_time_is_linear_in_the_columns():
    def seconds(columns):
        frame = pd.DataFrame(np.random.default_rng(0).random((6, columns))).add_prefix("g")
        frame["count"] = [3, 1, 4, 1, 5, 9]
        start = time.process_time()
        hc.replay(hc.cluster(frame, "average", "zscore").cut(2).record(), frame)
        return time.process_time() - start

    assert seconds(32_000) < 24 * seconds(4_000)
