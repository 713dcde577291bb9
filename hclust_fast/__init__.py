"""Exact agglomerative hierarchical clustering, vectorised and threaded."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# Run from a checkout, this folder hides the installed package and with it the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._api.cophenet import cophenet, cophenetic_correlation
from ._api.cut import cut, validate
from ._api.cut_dynamic import cut_dynamic
from ._api.leaf_order import optimal_leaf_ordering
from ._api.linkage import Plan, linkage, plan
from ._api.medoids import medoids
from ._api.nearest import nearest
from ._api.newick import to_newick
from ._api.patch_scipy import patch_scipy
from ._api.pdist import pdist
from ._api.scale import scale
from ._api.silhouette import silhouette

__all__ = [
    "Plan",
    "cophenet",
    "cophenetic_correlation",
    "cut",
    "cut_dynamic",
    "linkage",
    "medoids",
    "nearest",
    "optimal_leaf_ordering",
    "patch_scipy",
    "pdist",
    "plan",
    "scale",
    "silhouette",
    "to_newick",
    "validate",
]

if TYPE_CHECKING:
    from ._analysis.api import cluster as cluster
    from ._analysis.api import replay as replay
    from ._analysis.comparison import Comparison as Comparison
    from ._analysis.comparison import compare as compare
    from ._analysis.groups import Groups as Groups
    from ._analysis.tree import Tree as Tree
else:

    def __getattr__(name: str) -> Any:
        """Load the analysis on first use, because it needs pandas."""
        if name in ("compare", "Comparison"):
            return getattr(importlib.import_module("._analysis.comparison", __name__), name)
        if name not in ("cluster", "replay", "Tree", "Groups"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("._analysis.api", __name__), name)
