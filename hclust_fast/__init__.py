"""Exact agglomerative hierarchical clustering, vectorised and threaded."""

import pkgutil

# Run from a checkout, this folder hides the installed package and with it the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._cut import cut, validate
from ._linkage import linkage, plan
from ._pdist import pdist
from ._plan import Plan
from ._scale import scale

__all__ = ["Plan", "cut", "linkage", "pdist", "plan", "scale", "validate"]
