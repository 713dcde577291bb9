"""Seeded inputs, heavy on ties and on whatever has broken a clustering library."""

import numpy as np
from scipy.spatial.distance import pdist

POINTS = {
    "normal": lambda rng, n: rng.normal(size=(n, rng.integers(1, 12))),
    "plane": lambda rng, n: rng.random((n, 2)),
    "blobs": lambda rng, n: rng.normal(size=(n, 3)) + 30 * rng.integers(3, size=(n, 3)),
    "lattice": lambda rng, n: rng.integers(int(n**0.5) + 1, size=(n, 2)) * 1.0,
    "tenths": lambda rng, n: rng.integers(4, size=(n, 4)) * 0.1,
    "duplicates": lambda rng, n: rng.normal(size=(n // 8 + 1, 3))[rng.integers(n // 8 + 1, size=n)],
    "one heap": lambda rng, n: rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.2),
    "identical": lambda rng, n: np.full((n, 2), 0.1),
    "hubs": lambda rng, n: rng.normal(size=(n, 40)) * rng.uniform(0.1, 2, size=(n, 1)),
    "growing gaps": lambda rng, n: np.arange(n)[:: rng.choice([1, -1]), None] ** 2.0,
    "even gaps": lambda rng, n: rng.permutation(n)[:, None] * 1.0,
    "far clumps": lambda rng, n: rng.random((n, 2)) + 1.7e9 * rng.integers(2, size=(n, 1)),
    "many scales": lambda rng, n: rng.normal(size=(n, 2)) * 10.0 ** rng.integers(-9, 9, (n, 1)),
}


def _embeddings(rng, n):
    return rng.normal(size=(n, 5)) @ rng.normal(size=(5, 70)) + 0.3 * rng.normal(size=(n, 70))


def _near_ties(rng, n):
    """Spokes whose lengths differ by less than float32 can tell, far from the origin."""
    spokes = np.linalg.qr(rng.normal(size=(n + 30, n)))[0].T
    return 3 + spokes * (1 + 1e-9 * rng.random((n, 1)))


WIDE = {
    "embeddings": _embeddings,
    "near ties": _near_ties,
    "near duplicates": lambda rng, n: (
        _embeddings(rng, 4)[rng.integers(4, size=n)] + 1e-4 * rng.normal(size=(n, 70)) ** 3
    ),
    "offset": lambda rng, n: _embeddings(rng, n) + 1e4 * rng.normal(size=70),
    "outlier": lambda rng, n: _embeddings(rng, n) * np.r_[1e30, np.ones(n - 1)][:, None],
    "simplex": lambda rng, n: np.eye(n, n + 30),
    "bits": lambda rng, n: np.c_[_embeddings(rng, n) > 0, np.ones(n), np.zeros(n)],
}
DISTANCES = {
    **{name: lambda rng, n, make=make: pdist(make(rng, n)) for name, make in POINTS.items()},
    "no metric": lambda rng, n: rng.random(n * (n - 1) // 2),
    "three values": lambda rng, n: rng.integers(3, size=n * (n - 1) // 2) * 1.0,
    "all equal": lambda rng, n: np.full(n * (n - 1) // 2, 0.7),
    "near ties": lambda rng, n: 0.7 + 2.0**-53 * rng.integers(4, size=n * (n - 1) // 2),
}

LINE = np.array([[0.0], [1.0], [3.0], [7.0]])
TRI = np.array([[0.0, 0.0], [10.0, 0.0], [5.0, 9.0]])


def column(*values):
    return np.array(values, float)[:, None]
