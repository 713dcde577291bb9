"""Writes a tree in the Newick format."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._core.tools.dendrogram import subtree_heights
from .._inputs.arrays import as_real_array
from .cut import read_linkage_matrix

# Newick's own punctuation, blanks and control characters. Readers such as ape and ete3 keep the
# quotes as part of a name, so nothing else is quoted, not even an underscore.
_PLAIN = re.compile(r"""[^()\[\]:;,'"\s\x00-\x1f\x7f-\x9f]+""")


def to_newick(
    Z: ArrayLike, names: Iterable[object] | None = None, *, support: ArrayLike | None = None
) -> str:
    """The tree as Newick text. A branch's length is its parent's height less its own.

    Leaves are numbered from 0 unless they have `names`, which are quoted where they need it.
    Clusters that are joined only at infinity are separate trees, one to a line.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    names : iterable, optional
        One for each leaf.
    support : array_like, shape (n - 1,), optional
        A number for each merge, written as its node's name. NaN is left out.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        For the wrong number of names or of values of support.

    Examples
    --------
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], ["a", "b", "it's"])
    "('it''s':2.5,(a:1.0,b:1.0):1.5);"
    """
    Z = read_linkage_matrix(Z)
    count = len(Z) + 1
    if isinstance(names, str):
        raise TypeError(f"names must be a list of {count} names, not one text")
    leaves = (
        list(map(str, range(count))) if names is None else [_quote(str(name)) for name in names]
    )
    if len(leaves) != count:
        raise ValueError(f"Z has {count} leaves, but there are {len(leaves)} names")
    inner = [""] * len(Z) if support is None else _node_names(support, len(Z))
    children = Z[:, :2].astype(np.intp)
    with np.errstate(invalid="ignore"):
        lengths = (Z[:, 2:3] - np.append(np.zeros(count), Z[:, 2])[children]).tolist()
    is_apart = np.isinf(subtree_heights(Z)).tolist()
    pairs, parts = children.tolist(), []
    waiting: list[int | str] = [";", 2 * count - 2]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node < count:
            parts.append(leaves[node])
        elif is_apart[node - count]:
            waiting += (pairs[node - count][1], ";\n", pairs[node - count][0])
        else:
            (left, right), (to_left, to_right) = pairs[node - count], lengths[node - count]
            waiting += (f":{to_right!r}){inner[node - count]}", right, f":{to_left!r},", left)
            parts.append("(")
    return "".join(parts)


def _node_names(support: ArrayLike, merges: int) -> list[str]:
    values = as_real_array(support, "support")
    if values.shape != (merges,):
        raise ValueError(f"support must have shape ({merges},), not {values.shape}")
    return [f"{value:.4g}" if value == value else "" for value in values.tolist()]


def _quote(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else "'" + name.replace("'", "''") + "'"
