"""The rows of the grid. A case maps (n, seed) to a function that gives each linkage's `Sides`."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fastcluster
import numpy as np
import pandas as pd
import scipy.cluster.hierarchy
import sklearn.cluster
from measure import once, timed
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph
from suite.datasets import AWKWARD, load
from suite.peers import METHODS, has_vector_form, spanning_tree

import hclust_fast as hc
import hclust_fast.sklearn
from hclust_fast import hierarchy

ANY_METRIC = METHODS[:4]
_SLOW_DISTANCES = 0.1  # seconds; slower ones are timed once for all linkages


class Peer(NamedTuple):
    call: Callable
    seconds_before: float = 0.0
    floor: float = 2.0  # the least ratio that is aimed for


class Sides(NamedTuple):
    ours: Callable
    peers: list[Peer]


def _sklearn_distances(X, metric):
    return squareform(pairwise_distances(X, metric=metric), checks=False)


def _peers(X, metric="euclidean", distances=pdist, **arguments):
    """For each linkage, the ways in which the peers cluster these observations."""
    compute = partial(distances, X, metric, **arguments)
    y, seconds = timed(compute)
    seconds = min(seconds, once(compute)) if seconds < 2 else seconds
    is_quick = seconds < _SLOW_DISTANCES or callable(metric)

    def peers(method):
        if is_quick:
            found = [Peer(lambda: fastcluster.linkage(compute(), method, preserve_input=False))]
        else:  # less the copy of y, which the peer would not need
            copying = 0 if method == "single" else once(y.copy)
            found = [Peer(partial(fastcluster.linkage, y, method), seconds - copying)]
        is_plain = distances is pdist and not arguments and not callable(metric)
        if is_plain and has_vector_form(method) and seconds < 1:
            found.append(Peer(partial(fastcluster.linkage_vector, X, method, metric)))
        if is_plain and method == "single" and metric == "euclidean" and X.shape[1] > 1:
            found.append(Peer(partial(spanning_tree, X), floor=1.5))
        return found

    return peers


def observations(data, link=hc.linkage, form=lambda X: X):
    def case(n, seed):
        X = form(load(data, n, seed))
        peers = _peers(X)
        return {m: Sides(partial(link, X, m, "euclidean"), peers(m)) for m in METHODS}

    return case


def metric(name, data, distances=pdist, form=lambda X: X, **arguments):
    def case(n, seed):
        X = form(load(data, n, seed))
        peers = _peers(X, name, distances, **arguments)
        sides = {
            m: Sides(partial(hc.linkage, X, m, name, **arguments), peers(m)) for m in ANY_METRIC
        }
        if callable(name):  # which has only to keep level
            return {
                m: Sides(ours, [peer._replace(floor=1)]) for m, (ours, (peer,)) in sides.items()
            }
        return sides

    return case


def given_distances(data, link=hc.linkage, dtype=np.float64, is_square=False):
    def case(n, seed):
        y = hc.pdist(load(data, n, seed), dtype=dtype)
        if not is_square:
            peer, ours = fastcluster.linkage, link
        else:
            y, ours = squareform(y), partial(link, metric="precomputed")
            peer = lambda y, m: fastcluster.linkage(squareform(y), m, preserve_input=False)  # noqa: E731
        return {m: Sides(partial(ours, y, m), [Peer(partial(peer, y, m))]) for m in METHODS}

    return case


def estimator(data, neighbours=0):
    def case(n, seed):
        X, options = load(data, n, seed), {}
        if neighbours:  # with a path through all rows, so that the graph is in one part
            path = scipy.sparse.eye(n, k=1)
            options["connectivity"] = kneighbors_graph(X, neighbours) + path
        fit = lambda module, m: module.AgglomerativeClustering(linkage=m, **options).fit(X)  # noqa: E731
        return {
            m: Sides(partial(fit, hclust_fast.sklearn, m), [Peer(partial(fit, sklearn.cluster, m))])
            for m in ("single", "complete", "average", "ward")
        }

    return case


def cluster(data):
    def by_hand(frame, method, link):
        if frame.isna().any(axis=None):
            raise ValueError("a value is missing")
        Z = link(((frame - frame.mean()) / frame.std()).to_numpy(), method)
        return pd.Series(scipy.cluster.hierarchy.fcluster(Z, 3, "maxclust"), frame.index)

    def case(n, seed):
        frame = pd.DataFrame(load(data, n, seed)).add_prefix("x")
        return {
            m: Sides(
                lambda m=m: hc.cluster(frame, m, "zscore").cut(3).labels,
                [Peer(partial(by_hand, frame, m, link)) for link in _links(m)],
            )
            for m in METHODS
        }

    return case


def _links(method):
    return [fastcluster.linkage, fastcluster.linkage_vector][: 1 + has_vector_form(method)]


def command(data):
    def case(n, seed):
        folder = tempfile.TemporaryDirectory()  # which lasts as long as `run`
        pd.DataFrame(load(data, n, seed)).add_prefix("x").to_csv(
            f"{folder.name}/in.csv", index=False
        )

        def run(*words):
            subprocess.run(words, cwd=folder.name, check=True, capture_output=True)

        ours = partial(run, Path(sys.executable).with_name("hclust-fast"), "in.csv", "-o", "out")
        options = ("--scale", "zscore", "-k", "3", "--no-checks", "--method")
        script = partial(run, sys.executable, Path(__file__).with_name("by_hand.py"), "in.csv")
        return {
            m: Sides(partial(ours, *options, m), [Peer(partial(script, m))])
            for m in ("average", "ward")
        }

    return case


def _with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)


def _spearman(X, _):
    return pdist(stats.rankdata(X, axis=1), "correlation")


def _gower(X, _):
    return pdist(X / np.ptp(X, axis=0) / X.shape[1], "cityblock")


def _gap(a, b):
    return abs(a - b).sum()


CASES = {
    **{
        f"{d:,} column{'s' * (d > 1)}": observations(f"mixture-{d}")
        for d in (1, 2, 3, 6, 12, 30, 100, 1000)
    },
    "normal-12": observations("normal-12"),
    **{data: observations(data) for data in (*AWKWARD, "hubs-128")},
    "float32 rows": observations("mixture-30", form=np.float32),
    "data frame": observations("mixture-6", form=pd.DataFrame),
    "condensed": given_distances("mixture-6"),
    "condensed, 2 columns": given_distances("mixture-2"),
    "condensed, hubs": given_distances("hubs-128"),
    "condensed, sorted": given_distances("line-1"),
    "condensed float32": given_distances("mixture-6", dtype=np.float32),
    "square": given_distances("mixture-6", is_square=True),
    **{name: metric(name, "mixture-20") for name in ("cityblock", "cosine", "canberra")},
    "mahalanobis": metric("mahalanobis", "mixture-6"),
    "minkowski, p=1.5": metric("minkowski", "mixture-20", p=1.5),
    "cosine, 1,000 columns": metric("cosine", "mixture-1000"),
    "cosine, sparse": metric("cosine", "documents-20000", _sklearn_distances),
    "jaccard": metric("jaccard", "bits-64"),
    "haversine": metric("haversine", "uniform-2", _sklearn_distances),
    "nan_euclidean": metric("nan_euclidean", "mixture-20", _sklearn_distances, _with_gaps),
    "spearman": metric("spearman", "mixture-20", _spearman),
    "gower": metric("gower", "mixture-20", _gower),
    "a callable": metric(_gap, "mixture-6"),
    "hierarchy, observations": observations("mixture-6", hierarchy.linkage),
    "hierarchy, condensed": given_distances("mixture-6", hierarchy.linkage),
    "estimator": estimator("mixture-6"),
    "estimator, connectivity": estimator("mixture-6", neighbours=5),
    "cluster": cluster("mixture-6"),
    "command": command("mixture-6"),
}
