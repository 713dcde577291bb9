"""Reads a connectivity graph."""

from typing import Any

import numpy as np

from .arrays import Array, as_real_array
from .sparse import as_csr, is_sparse

MOST_LINKS = 2**30


def read_links(connectivity: Any, n: int) -> Array:
    """Each linked pair of the n observations once, the lower first."""
    graph = (as_csr if is_sparse(connectivity) else as_real_array)(connectivity, "connectivity")
    if graph.shape != (n, n):
        raise ValueError(f"connectivity must have shape {(n, n)}, not {graph.shape}")
    rows, columns = (side.astype(np.intp) for side in graph.nonzero())
    keys = np.sort((np.minimum(rows, columns) * n + np.maximum(rows, columns))[rows != columns])
    if len(keys) >= MOST_LINKS:
        raise ValueError(f"connectivity has {len(keys):,} entries, but must have under 2**30")
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n))
