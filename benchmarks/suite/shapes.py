"""Seeded jobs on realistic data, with the defects that real tables have. `draw(seed)` gives one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .datasets import load

_ANY_METRIC = ("single", "complete", "average", "weighted")
_EUCLIDEAN = (*_ANY_METRIC, "ward", "ward", "centroid", "median")


def _loaded(name):
    return lambda rng, n, d: load(f"{name}-{d}", n, rng.integers(1 << 30))


def _answers(rng, n, d):
    """Five choices for each question, some far more popular than others."""
    popularity = rng.dirichlet(np.full(5, 0.7), d).cumsum(axis=1)
    return (rng.random((n, d, 1), np.float32) > popularity[:, :-1]).sum(axis=2)


def _factors(rng, n, d):
    """Measurements that a few factors explain."""
    loadings = rng.normal(size=(6, d))
    return rng.standard_t(6, (n, 6)) @ loadings + 0.3 * rng.normal(size=(n, d))


def _counts(rng, n, d):
    profiles = rng.lognormal(0, 1.5, (15, d))
    depths = rng.lognormal(0, 0.5, (n, 1))
    return np.log1p(rng.poisson(profiles[rng.integers(15, size=n)] * depths) + (np.arange(d) == 0))


class Kind(NamedTuple):
    make: Callable
    widths: tuple[int, ...]
    metrics: tuple[str, ...]
    takes_defects: bool = True


_NORMS = ("euclidean", "euclidean", "euclidean", "cityblock", "chebyshev")
_ANGLES = ("euclidean", "euclidean", "cosine", "correlation")
KINDS = {
    "mixture": Kind(_loaded("mixture"), (2, 3, 6, 12, 24, 64, 200), _NORMS),
    "normal": Kind(_loaded("normal"), (4, 8, 16, 100), _NORMS),
    "hubs": Kind(_loaded("hubs"), (8, 32, 128), _NORMS),
    "factors": Kind(_factors, (12, 30, 64, 300), _ANGLES),
    "counts": Kind(_counts, (20, 100, 500), (*_ANGLES, "braycurtis")),
    "walks": Kind(lambda rng, n, d: rng.normal(size=(n, d)).cumsum(axis=1), (24, 250), _ANGLES),
    "flights": Kind(_loaded("flights"), (8,), _NORMS),
    "thumbnails": Kind(_loaded("thumbnails"), (16, 36, 64, 196), _ANGLES),
    "texts": Kind(_loaded("texts"), (384,), ("euclidean", "cosine")),
    "answers": Kind(lambda *shape: _answers(*shape) + 1.0, (8, 20, 60), _NORMS, False),
    "one-hot": Kind(
        lambda rng, n, d: np.eye(5)[_answers(rng, n, d // 5)].reshape(n, d),
        (60, 200), (*_NORMS, "hamming"), False,
    ),
    "fingerprints": Kind(_loaded("fingerprints"), (256, 1024), ("jaccard", "euclidean"), False),
    "documents": Kind(_loaded("documents"), (20_000, 200_000), ("euclidean", "cosine"), False),
}  # fmt: skip


def _copied(rng, X, share, originals):
    """Rows become copies of a few others, but for the noise of a second run of a model."""
    rows = np.flatnonzero(rng.random(len(X)) < share)
    copies = X[rng.integers(originals, size=len(rows))]
    X[rows] = copies + 1e-6 * rng.standard_normal(copies.shape, np.float32)
    return X


def _filled(rng, X, value, count):
    """A code for missing values, in the first few columns."""
    X[rng.integers(len(X), size=count), rng.integers(min(X.shape[1], 4), size=count)] = value
    return X


DEFECTS = {
    "clean": lambda rng, X: X,
    "near-copies": lambda rng, X: _copied(rng, X, 0.7, 20),
    "boilerplate": lambda rng, X: _copied(rng, X, 0.3, 1),
    "a fill value": lambda rng, X: _filled(rng, X, 9.97e36, 1),
    "missing as -9999": lambda rng, X: _filled(rng, X, -9999, len(X) // 3),
    "a column of incomes": lambda rng, X: np.c_[X[:, 1:], rng.lognormal(10, 0.6, len(X))],
    "two batches": lambda rng, X: X + 1000 * X.std() * (rng.random((len(X), 1)) < 0.4),
    "rounded": lambda rng, X: np.round(X / X.std(), 1) + (np.arange(X.shape[1]) == 0) / 20,
    "sorted": lambda rng, X: X[np.argsort(X[:, 0])],
}


class Job(NamedTuple):
    seed: int
    kind: str
    width: int
    defect: str = "clean"
    metric: str = "euclidean"
    method: str = "ward"
    extra: str = ""  # an option, or an interface other than `linkage`

    def __str__(self):
        words = (f"{self.kind}-{self.width}", self.defect, self.metric, self.method, self.extra)
        return ", ".join(filter(None, words))

    def rows(self, n):
        rng = np.random.default_rng(self.seed)
        X = KINDS[self.kind].make(rng, n, self.width)
        if sparse.issparse(X):
            return sparse.csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None])
        return DEFECTS[self.defect](rng, X)


def draw(seed):
    rng = np.random.default_rng(seed)

    def one_of(options):
        return options[rng.integers(len(options))]

    kind = KINDS[name := one_of(list(KINDS))]
    width, metric = one_of(kind.widths), one_of(kind.metrics)
    defect = one_of(["clean", *DEFECTS]) if kind.takes_defects else "clean"
    method = one_of(_EUCLIDEAN if metric == "euclidean" else _ANY_METRIC)
    extra = one_of(("", "", "", "", "max_height", "weights", "cluster", "estimator", "hierarchy"))
    return Job(seed, name, width, defect, metric, method, extra)
