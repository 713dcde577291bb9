"""Exact agglomerative hierarchical clustering, vectorised and threaded."""

import pkgutil

# Run from a checkout, this folder hides the installed package and with it the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._cophenet import cophenet, cophenetic_correlation
from ._cut import cut, validate
from ._linkage import linkage, plan
from ._nearest import nearest
from ._newick import to_newick
from ._pdist import pdist
from ._plan import Plan
from ._scale import scale
from ._silhouette import silhouette

__all__ = [
    "Plan",
    "cophenet",
    "cophenetic_correlation",
    "cut",
    "linkage",
    "nearest",
    "pdist",
    "plan",
    "scale",
    "silhouette",
    "to_newick",
    "validate",
]
