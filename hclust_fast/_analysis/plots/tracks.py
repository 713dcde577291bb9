"""Annotations of leaves: their values, their colours and the entries of their legends."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.names import shown
from ..._runtime.extras import needs_extra
from ..evidence.scores import means_by, modes_by
from ..tables.table import Array, check_names, plain
from .canvas import short

with needs_extra("analysis", "matplotlib"):
    import matplotlib
    from matplotlib.colors import Colormap, LinearSegmentedColormap, is_color_like, to_rgba_array

MISSING_COLOUR, _OTHER_COLOUR = "#c8c8c8", "#555555"
# Paul Tol's muted and light schemes, whose colours stay apart for colour-blind readers.
_CATEGORIES = (
    "#332288", "#ddcc77", "#44aa99", "#aa4499", "#88ccee", "#117733", "#ee8866", "#882255",
    "#bbcc33", "#77aadd", "#ffaabb", "#999933", "#000000", "#cc6677", "#aa7744", "#99ffcc",
)  # fmt: skip
_RAMPS = ("Greens", "Purples", "Oranges", "RdPu", "Blues")
_MOST_TRACKS = 40


@dataclass(frozen=True)
class Track:
    """A value for each leaf. Categories are codes into `levels`, and NaN is missing."""

    name: str
    values: Array
    colours: Array | Colormap  # RGBA for each level, or a map from the least value to the greatest
    levels: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.colours, Colormap)

    @property
    def limits(self) -> tuple[float, float]:
        return float(np.nanmin(self.values)), float(np.nanmax(self.values))

    def paint(self, values: Array) -> Array:
        """Give the RGBA of some of its values, or of their means."""
        known = np.nan_to_num(values)
        if isinstance(self.colours, Colormap):
            low, high = self.limits
            colours = np.array(self.colours((known - low) / (high - low or 1)))
        else:
            colours = self.colours[known.astype(np.intp)]
        colours[np.isnan(values)] = to_rgba_array(MISSING_COLOUR)[0]
        return colours

    def typical(self, labels: Array, groups: int) -> Array:
        """Give the mean, or the most common category, of each group of leaves."""
        if self.is_numeric:
            return means_by(labels, self.values[:, None], groups)[:, 0]
        modes = modes_by(labels, self.values, groups)
        return np.where(modes < 0, np.nan, modes)


class Palette:
    """Makes the tracks of one figure, with colours that they do not share while there are more."""

    def __init__(self, given: Mapping[Any, Any] | None) -> None:
        if not isinstance(given, Mapping | None):
            raise TypeError("annotation_colors must be a dict by annotation")
        self._given, self._names = given or {}, list[Hashable]()
        self._colours, self._ramps = cycle(_CATEGORIES), cycle(_RAMPS)

    def tracks(self, frame: pd.DataFrame) -> list[Track]:
        if (count := frame.shape[1]) > _MOST_TRACKS:
            raise ValueError(f"{count:,} annotations are too many; choose {_MOST_TRACKS} or fewer")
        return [self.track(name, column) for name, column in frame.items()]

    def track(self, name: Hashable, column: pd.Series) -> Track:
        self._names.append(name)
        given, column = self._given.get(name), column.infer_objects()
        is_number = pd.api.types.is_any_real_numeric_dtype(column) and column.notna().any()
        if not is_number or isinstance(given, Mapping):
            return self._of_categories(name, column, given)
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise ValueError(f"the annotation {shown(plain(name))} has an infinite value")
        if given is not None:
            return Track(short(name), values, colour_map(given))
        shades = colour_map(next(self._ramps))(np.linspace(0.2, 1))  # a paler one looks missing
        return Track(short(name), values, LinearSegmentedColormap.from_list("", shades))

    def check_used(self) -> None:
        check_names(self._given, self._names, "annotation_colors")

    def _of_categories(self, name: Hashable, column: pd.Series, given: Any) -> Track:
        """The rarest of too many levels share one colour, so that no colour means two things."""
        if not isinstance(given := {} if given is None else given, Mapping):
            raise TypeError(f"the colours of {shown(plain(name))} must be a dict by category")
        codes, found = pd.factorize(column)
        if isinstance(column.dtype, pd.CategoricalDtype) or found.dtype != object:
            order = found.argsort()
        else:
            order = by_text(found)
        if given and not found.isin(list(given)).any():
            raise ValueError(f"annotation_colors names no category of {shown(plain(name))}")
        is_named = np.asarray(found.isin(list(given)))
        counts = np.where(is_named, 0, np.bincount(codes + 1, minlength=len(found) + 1)[1:])
        is_named[np.argsort(-counts, kind="stable")[: len(_CATEGORIES)]] = True
        order = order[is_named[order]]
        ranks = np.append(np.full(len(found), float(len(order))), np.nan)
        ranks[order] = np.arange(len(order))
        levels = [_level(level) for level in found[order]]
        colours = list(self._colours_of(found[order], given))
        if others := len(found) - len(order):
            levels.append(f"{others:,} other{'s' * (others > 1)}")
        rgba = to_rgba_array([*colours, _OTHER_COLOUR])
        return Track(short(name), ranks[codes], rgba, tuple(levels))

    def _colours_of(self, levels: pd.Index, given: Mapping[Any, Any]) -> Iterator[Any]:
        for level in levels:
            colour = given[level] if level in given else next(self._colours)
            if not is_color_like(colour):
                raise ValueError(f"{shown(colour)}, for {shown(plain(level))}, is not a colour")
            yield colour


def by_text(levels: pd.Index) -> Array:
    """Give the order that sorts categories of any type."""
    return np.argsort(np.array([str(level) for level in levels], object))


def _level(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else short(level)


def colour_map(given: Any) -> Colormap:
    """Read a colour map, its name, or a list of colours to run through."""
    if isinstance(given, Colormap):
        return given
    if isinstance(given, str) and given in matplotlib.colormaps:
        return matplotlib.colormaps[given]
    if isinstance(given, list | tuple) and len(given) > 1 and all(map(is_color_like, given)):
        return LinearSegmentedColormap.from_list("", given)
    raise ValueError(f"{shown(given)} is neither a colour map of matplotlib nor a list of colours")
