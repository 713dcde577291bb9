"""Rules out far pairs of long bit rows by a few words each, folded by exclusive or.

1. Folding is linear over bits, so it never raises the count H of bits in which two rows differ.
2. For rows with a and b bits set, Jaccard's distance is 2H / (a + b + H), Dice's is H / (a + b),
   and Hamming's is H / d.
3. So a pair within a radius has H at most a known multiple of max(a, b), or of d.

Baldi, Hirschberg and Nasr (2008), Speeding up chemical database searches using a proximity filter
based on the logical exclusive or.
"""

import numpy as np

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish, Term
from ..._core.stores.tiles.exact_scan import ScreenedTileScan
from ..._distances.fill import all_pairs
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from .passes import Tile

WIDTHS = (1, 2, 4, 8)  # words
_SAMPLE = 512
_COST_OF_PAIR, _COST_OF_CHECK = 6, 150  # in words of a tile


class FoldedScan:
    """For tiles that want components, with the radii of `differing_bits`."""

    def __init__(self, width: int, radius: float, spec: DistanceSpec) -> None:
        self.screen, self.spec, self.radius = _folded(spec, width), spec, radius

    def __call__(self, tile: Tile) -> Array:
        return ScreenedTileScan(self.screen, tile, self.spec, self.radius).scan()[0]


def differing_bits(spec: DistanceSpec, radius: float) -> Floats | None:
    """For each row, more than the bound of step 3; or None for another metric."""
    if spec.term != Term.BITS_IN_BOTH or spec.point_terms is None or radius >= 1:
        return None
    if spec.finish == Finish.HAMMING:
        return np.full(len(spec.points), radius * spec.total + 0.5)
    factors = {Finish.JACCARD: 2 * radius / (2 - radius), Finish.DICE: 2 * radius}
    if spec.finish not in factors or (spec.finish == Finish.DICE and not spec.point_terms.all()):
        return None  # Dice's distance of two empty rows is undefined, which the scan must report
    return factors[spec.finish] * spec.point_terms + 0.5


def best_width(spec: DistanceSpec, radii: Floats, shuffled: Array) -> int | None:
    """The words that leave the least work in a sample, or None if whole rows do."""
    some, words = shuffled[:_SAMPLE], spec.points.features
    sample = spec.take(some)
    limits = np.maximum.outer(radii[some], radii[some])[np.triu_indices(len(some), 1)]
    works: dict[int | None, float] = {None: words + _COST_OF_PAIR}
    for width in WIDTHS:
        if 2 * width <= words:
            passing = (all_pairs(_folded(sample, width)) < limits).mean()
            works[width] = width + _COST_OF_PAIR + passing * (_COST_OF_CHECK + 8 * words)
    return min(works, key=works.__getitem__)


def _folded(spec: DistanceSpec, width: int) -> DistanceSpec:
    """Its distances are the counts of differing bits."""
    count = len(spec.points)
    folded = np.zeros((count, width), np.uint64)
    for start in range(0, count, 4096):
        words = spec.points.take(np.arange(start, min(start + 4096, count))).dense().view(np.uint64)
        for first in range(0, words.shape[1], width):
            part = words[:, first : first + width]
            folded[start : start + 4096, : part.shape[1]] ^= part
    ones = np.bitwise_count(folded).sum(axis=1, dtype=np.float64)
    return DistanceSpec(
        Points(folded.view(np.float64)), Term.BITS_IN_BOTH, Finish.HAMMING, point_terms=ones
    )
