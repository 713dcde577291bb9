"""Independent judges of a linkage matrix. None shares code with the package."""

import itertools

import numpy as np
from scipy.spatial.distance import squareform

REDUCIBLE = ("single", "complete", "average", "weighted", "ward")
METHODS = (*REDUCIBLE, "centroid", "median")
SQUARED = ("ward", "centroid", "median")


def verify(Z, distances, method, weights=None, rtol=1e-10, beta=-0.25, max_height=None):
    """Replay the merges and assert that each joined a closest pair. Any order of ties passes.

    Each merge is judged relative to its own height, so small ones do not hide behind large ones.
    With `max_height`, the merges end there: no pair is left within it, and the rest are infinite.
    """
    D = squareform(np.asarray(distances, np.float64)).astype(np.longdouble)
    n = len(D)
    assert Z.shape == (n - 1, 4)
    assert Z.dtype == np.float64
    assert (Z[:, 0] < Z[:, 1]).all(), "the smaller child comes first"
    if method in (*REDUCIBLE, "ward.D"):
        assert (Z[1:, 2] >= Z[:-1, 2]).all(), "heights fall"
    size = np.ones(n, np.longdouble) if weights is None else np.array(weights, np.longdouble)
    unit = max(D[np.isfinite(D)].max(), np.finfo(float).tiny)
    D = (D / unit) ** (2 if method in SQUARED else 1)
    if method in ("ward", "ward.D"):
        D *= 2 * np.outer(size, size) / np.add.outer(size, size)
    np.fill_diagonal(D, np.inf)
    lowest = D.min(axis=1)
    slot_of, count = dict(enumerate(range(n))), np.ones(n)
    is_alive = np.ones(n, bool)

    def height(value):
        return (np.sqrt(value) if method in SQUARED else value) * unit

    for step, (left, right, claimed, members) in enumerate(Z):
        assert {left, right} <= slot_of.keys(), f"merge {step} uses a cluster that does not exist"
        a, b = slot_of.pop(left), slot_of.pop(right)
        true, best = height(D[a, b]), height(lowest.min())
        if max_height is not None:
            if claimed == np.inf:
                assert best >= max_height * (1 - rtol), f"a pair at {best} is left"
                assert (Z[step:, 2] == np.inf).all(), "a merge follows the stop"
                return
            assert claimed <= max_height, f"merge {step} is above the height"
        assert true <= best * (1 + rtol), f"merge {step} is at {true}, but a pair is at {best}"
        assert true * (1 - rtol) <= claimed <= true * (1 + rtol), (
            f"merge {step} claims {claimed}, but is at {true}"
        )
        assert members == count[a] + count[b], f"merge {step} has the wrong count"
        is_alive[[a, b]] = False
        rest = np.flatnonzero(is_alive)
        stale = rest[lowest[rest] == np.minimum(D[a, rest], D[b, rest])]
        sides = D[a, rest], D[b, rest], D[a, b]
        row = _lance_williams(method, *sides, size[a], size[b], size[rest], beta)
        D[a] = D[:, a] = D[b] = lowest[a] = np.inf
        D[b, rest] = D[rest, b] = row
        stale = stale[D[b, stale] > lowest[stale]]
        lowest[stale] = D[stale].min(axis=1)
        lowest[rest], lowest[b] = np.minimum(lowest[rest], row), row.min(initial=np.inf)
        size[b] += size[a]
        slot_of[n + step], count[b], is_alive[b] = b, members, True


def _lance_williams(method, to_a, to_b, between, a, b, others, beta):
    if method in ("single", "complete"):
        return (np.minimum if method == "single" else np.maximum)(to_a, to_b)
    if method == "flexible":
        return (1 - beta) / 2 * (to_a + to_b) + beta * between
    if method in ("ward", "ward.D"):
        return ((a + others) * to_a + (b + others) * to_b - others * between) / (a + b + others)
    a, b = (0.5, 0.5) if method in ("weighted", "median") else (a / (a + b), b / (a + b))
    return a * to_a + b * to_b - (a * b * between if method in SQUARED else 0)


def verify_on_graph(Z, X, graph, method, weights, max_height=None):
    """Assert that each merge joins a closest pair among those that a dense graph links."""
    n, centres, size = len(X), np.array(X, np.longdouble), np.array(weights, np.longdouble)
    D = np.where(graph | graph.T, np.linalg.norm(X[:, None] - X, axis=2), np.inf)
    np.fill_diagonal(D, np.inf)
    slot_of = dict(enumerate(range(n)))

    def heights(i, j):
        if method not in SQUARED:
            return D[i, j]
        factor = 2 / (1 / size[i] + 1 / size[j]) if method == "ward" else 1
        return np.sqrt(factor * ((centres[i] - centres[j]) ** 2).sum(axis=-1))

    for step, (left, right, claimed, _) in enumerate(Z):
        best = heights(*np.nonzero(np.isfinite(D))).min()
        if claimed == np.inf:
            assert best >= max_height, f"a pair at {best} is left"
            return
        a, b = slot_of.pop(left), slot_of.pop(right)
        assert D[a, b] < np.inf, f"merge {step} has no link"
        for value in (claimed, heights(a, b)):
            assert abs(value - best) <= 1e-9 * best + 1e-12, f"merge {step} is not at {best}"
        row, is_shared = np.minimum(D[a], D[b]), np.isfinite(D[a] + D[b])
        if method not in SQUARED:
            sides = D[a, is_shared], D[b, is_shared], 0
            row[is_shared] = _lance_williams(method, *sides, size[a], size[b], 0, 0)
        D[b] = D[:, b] = row
        D[a] = D[:, a] = D[b, b] = np.inf
        share = 0.5 if method == "median" else size[a] / (size[a] + size[b])
        centres[b] += share * (centres[a] - centres[b])
        slot_of[n + step], size[b] = b, size[a] + size[b]


def verify_medians(Z, X, repeats):
    """Assert that each merge joins the two clusters whose members' medians are nearest."""
    members = {i: np.repeat(row[None], repeats[i], axis=0) for i, row in enumerate(X)}
    assert len(Z) == len(X) - 1
    for step, (left, right, height, _) in enumerate(Z):
        origin = members[left][0]
        centres = {i: np.median(rows - origin, axis=0) for i, rows in members.items()}
        true = np.linalg.norm(centres[left] - centres[right])
        assert true * (1 - 1e-9) <= height <= true * (1 + 1e-9)
        for a, b in itertools.combinations(centres.values(), 2):
            assert height <= np.linalg.norm(a - b) * (1 + 1e-9) + 1e-15 * np.linalg.norm(a)
        members[len(X) + step] = np.vstack([members.pop(left), members.pop(right)])


def naive_linkage(X, method):
    """Cubic, and straight from each linkage's definition on Euclidean points."""
    D = np.linalg.norm(X[:, None] - X, axis=2)
    shares = dict(enumerate(np.eye(len(X))))  # each cluster's weights on the points

    def distance(pair):
        p, q = shares[pair[0]], shares[pair[1]]
        if method in ("single", "complete"):
            block = D[np.ix_(p > 0, q > 0)]
            return block.min() if method == "single" else block.max()
        if method in ("average", "weighted"):
            return p @ D @ q
        if method == "ward":
            return np.sqrt(2 * (scatter(p + q) - scatter(p) - scatter(q)))
        return np.linalg.norm((p - q) @ X)

    def scatter(p):
        return ((X[p > 0] - X[p > 0].mean(axis=0)) ** 2).sum()

    rows = []
    for step in range(len(X) - 1):
        pair = min(itertools.combinations(shares, 2), key=distance)
        height = distance(pair)
        p, q = shares.pop(pair[0]), shares.pop(pair[1])
        members = p + q > 0
        halves = method in ("weighted", "median")
        shares[len(X) + step] = (p + q) / 2 if halves else members / members.sum()
        rows.append([*pair, height, members.sum()])
    return np.reshape(rows, (-1, 4))
