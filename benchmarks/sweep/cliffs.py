"""Search seeded realistic jobs for cliffs: cd benchmarks && python -m sweep.cliffs 0 100"""

import argparse
import math
from contextlib import suppress
from functools import partial

import fastcluster
import numpy as np
from measure import duration, once
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances
from suite.peers import has_vector_form, spanning_tree
from suite.shapes import Job, draw

import hclust_fast as hc
from hclust_fast import hierarchy
from hclust_fast.sklearn import AgglomerativeClustering

_SIZES = (5000, 10_000, 20_000, 40_000, 80_000, 160_000)
_MATRIX_UP_TO = 20_000
_MOST_OF_MATRIX, _LEAST_OF_PEER, _MOST_FOR_DOUBLING = 1.3, 3, 4.6
NAMED = (
    Job(0, "texts", 384, "near-copies"),
    Job(0, "texts", 384, "boilerplate", "cosine", "average"),
    Job(0, "normal", 100, "a fill value"),
    Job(0, "one-hot", 60, metric="chebyshev", method="average"),
    Job(0, "documents", 20_000),
    Job(0, "documents", 200_000, method="centroid"),
    Job(0, "fingerprints", 1024, metric="jaccard", method="single"),
)


def _calls(job, X):
    """The job through its interface, and the same tree from our own matrix."""
    options, method, metric = {}, job.method, job.metric
    if job.extra == "max_height":  # that leaves a third of the clusters of a sample
        options["max_height"] = hc.linkage(X[:2500], method, metric)[1666, 2]
    elif job.extra == "weights":
        options["weights"] = np.random.default_rng(job.seed).geometric(0.3, X.shape[0])
    interfaces = {
        "cluster": partial(hc.cluster, X, method, "none", metric),
        "estimator": partial(AgglomerativeClustering(linkage=method, metric=metric).fit, X),
        "hierarchy": partial(hierarchy.linkage, X, method, metric),
    }
    return (
        interfaces.get(job.extra, partial(hc.linkage, X, method, metric, **options)),
        lambda: hc.linkage(hc.pdist(X, metric), method, preserve_input=False, **options),
    )


def _peer(job, X):
    """The seconds of the best peer, and the least ratio that is aimed for."""
    is_product = job.metric in ("euclidean", "cosine") and X.shape[1] > 16

    def distances():
        if is_product:
            return squareform(pairwise_distances(X, metric=job.metric), checks=False)
        return pdist(X, job.metric)

    peers = [(once(lambda: fastcluster.linkage(distances(), job.method, preserve_input=False)), 3)]
    if X.shape[1] <= 64 and has_vector_form(job.method) and job.metric != "chebyshev":
        peers.append((once(partial(fastcluster.linkage_vector, X, job.method, job.metric)), 3))
    if X.shape[1] <= 16 and (job.method, job.metric) == ("single", "euclidean"):
        peers.append((once(partial(spanning_tree, X)), _LEAST_OF_PEER / 2))
    return min(peers, key=lambda peer: peer[0] / peer[1])


def _best(call):
    """Short calls are repeated, which also warms them up."""
    first = once(call)
    return min([first, *(once(call) for _ in range((first < 0.1) + (first < 1)))])


def _cells(job, sizes, seconds, has_peer):
    """For each size: our time, that over our matrix's, and that over the last size's."""
    last = math.inf
    for n in sizes:
        X = job.rows(n)
        auto, matrix = _calls(job, X)
        ours = _best(auto)
        words = [f"{n // 1000}k {duration(ours)}"]
        if n <= _MATRIX_UP_TO and ours > 1e-9 * n * n:  # or no matrix could be filled in that time
            ratio = ours / _best(matrix)
            words.append(f"m{ratio:.1f}{'!' * (ratio > _MOST_OF_MATRIX)}")
        if has_peer and n == sizes[0]:
            with suppress(FloatingPointError):  # a fill value, in the peer's product
                theirs, floor = _peer(job, X)
                words.append(f"p{theirs / ours:.1f}{'!' * (theirs < floor * ours)}")
        if last < math.inf:
            words.append(f"x{ours / last:.1f}{'!' * (ours > _MOST_FOR_DOUBLING * last)}")
        yield " ".join(words)
        if (last := ours) > seconds:
            break


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="m is our time over our matrix's, p the peer's over ours, and x ours over that of "
        "half the rows. A ! marks a missed aim.",
    )
    parser.add_argument("seeds", type=int, nargs="*", help="the first and the end; or known cliffs")
    parser.add_argument("--sizes", type=int, nargs="+", default=_SIZES)
    parser.add_argument("--seconds", type=float, default=2, help="after which a job grows no more")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    for job in map(draw, range(*options.seeds)) if options.seeds else NAMED:
        cells = _cells(job, options.sizes, options.seconds, not options.no_peers)
        print(f"{job.seed} {job}:", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
