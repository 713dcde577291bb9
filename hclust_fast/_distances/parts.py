"""Links each two parts of a graph at their nearest rows, as scikit-learn does."""

from collections.abc import Iterator

import numpy as np

from .._core.formulas.linkages import Linkage
from .._inputs.arrays import Array, Floats
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .fill import pair_work
from .pooling import pool_to_points
from .spec import DistanceSpec

_ENTRIES = 1 << 18  # distances that are held at once, or one for each row
_ROWS = 512  # of small parts that are searched together


def search_memory(n: int, parts: int) -> int:
    return 32 * min(n * max(parts, _ROWS), _ENTRIES + n)


def links_between(roots: Array, spec: DistanceSpec, threads: ThreadPool) -> Iterator[Array]:
    """For each part in turn, its links to the later ones. `roots` names each row's part.

    Under ties, the first row of the later part wins, and then the first of the earlier.
    """
    _, lowest, part_of_row = np.unique(roots, return_index=True, return_inverse=True)
    roots = lowest[part_of_row]  # so that parts go in the order of their first rows
    order = np.argsort(roots, kind="stable")
    starts = np.append(np.flatnonzero(np.diff(roots[order], prepend=-1)), len(order))
    first, last = 0, len(starts) - 2
    while first < last:
        later = order[starts[first + 1] :]
        stop = int(starts.searchsorted(starts[first] + _ROWS, "right")) - 1
        stop = max(min(stop, first + _ENTRIES // len(later), last), first + 1)
        rows = order[starts[first] : starts[stop]]
        table = _to_parts(spec, rows, starts[first:stop] - starts[first], later, threads)
        ends = later[_first_least(table, starts[first + 1 :] - starts[first + 1])]
        del table
        for row, part in enumerate(range(first, stop)):
            members, others = order[starts[part] : starts[part + 1]], ends[row, row:]
            yield np.column_stack([_partners(spec, members, others), others])
        first = stop


def _to_parts(
    spec: DistanceSpec, rows: Array, firsts: Array, columns: Array, threads: ThreadPool
) -> Floats:
    """The least distance from each run of `rows` to each of `columns`."""
    table, ones = np.empty((len(firsts), len(columns))), np.ones(len(rows))
    step = min(LONGEST_TASK // 4 // (len(rows) * pair_work(spec)) + 32, 4096)

    def fill(start: int, stop: int, worker: int) -> None:
        some = columns[start:stop]
        table[:, start:stop] = pool_to_points(spec, Linkage.SINGLE, rows, ones, firsts, some)

    threads.split(fill, len(columns), step)
    return table


def _first_least(table: Floats, bounds: Array) -> Array:
    """For each row, the column of the least entry between each two bounds."""
    columns = np.arange(table.shape[1])
    if len(bounds) > len(columns):
        return np.broadcast_to(columns, table.shape)
    least = np.minimum.reduceat(table, bounds[:-1], axis=1)
    is_above = table > np.repeat(least, np.diff(bounds), axis=1)
    return np.minimum.reduceat(np.where(is_above, len(columns), columns), bounds[:-1], axis=1)


def _partners(spec: DistanceSpec, members: Array, ends: Array) -> Array:
    """The nearest of `members` to each of `ends`."""
    if len(members) == 1:
        return np.repeat(members, len(ends))
    ones, each = np.ones(len(members)), np.arange(len(members))
    step = min(LONGEST_TASK // 16 // pair_work(spec), _ENTRIES) // len(members) + 1
    found = [
        pool_to_points(
            spec, Linkage.SINGLE, members, ones, each, ends[start : start + step]
        ).argmin(0)
        for start in range(0, len(ends), step)
    ]
    return np.asarray(members[np.concatenate(found)])
