"""The values and the distances behind a tree, as arrays and as labelled frames."""

import numpy as np
import pandas as pd

from .._api.pdist import pdist
from .._api.scale import scale
from .._inputs.arrays import blocks
from .._runtime.machine_limits import default_memory, parse_size, too_large
from .space import Form, Space, distances_between
from .tables.table import Array
from .tables.text import as_index

WITHOUT_VALUES = (Form.PACKED, Form.SPARSE, Form.MATRIX, Form.PAIRS)


def clustered_values(space: Space) -> Array:
    """Give the values after every scaling, even a metric's own. Nominal features stay codes."""
    space.refuse("a table of values", *WITHOUT_VALUES)
    if not space.choices.traits.is_mixed:
        return space.scaled.values
    has_range = np.isin(space.table.kinds, ("numeric", "ordinal"))
    return np.where(has_range, scale(space.unscaled, "range"), space.unscaled)


def categories_of(space: Space, places: list[int]) -> dict[int, pd.Categorical]:
    """Turn the codes of some features back into their categories."""
    table = space.table
    return {
        place: pd.Categorical.from_codes(
            np.nan_to_num(table.values[:, place], nan=-1).astype(np.intp),
            table.categories[table.features[place]],
            ordered=table.kinds[place] == "ordinal",
        )
        for place in places
    }


def values_frame(space: Space) -> pd.DataFrame:
    frame, table = pd.DataFrame(clustered_values(space), copy=True), space.table
    places = [place for place, name in enumerate(table.features) if name in table.categories]
    for place, column in categories_of(space, places).items():
        frame[place] = column
    return frame.set_axis(as_index(table.features), axis=1).set_axis(table.index)


def distances_frame(space: Space) -> pd.DataFrame:
    count, choices, y = len(space), space.choices, space.y()
    needed, given = 12 * count**2, choices.max_memory  # the square, and its condensed source
    if needed > (limit := parse_size(given) if given else default_memory(needed, 0)):
        advice = "Raise max_memory, or give hc.pdist some of the rows."
        raise too_large(f"the square of {count:,} rows", needed, limit, not given, advice)
    if space.form is Form.PAIRS:
        square, listed = np.full((count, count), choices.reading.absent or np.inf), y.tocoo()
        square[listed.row, listed.col] = square[listed.col, listed.row] = listed.data
        np.fill_diagonal(square, 0)
    else:
        if space.form is not Form.MATRIX:
            with space.naming_rows():
                y = pdist(y, space.metric, workers=choices.workers, **space.arguments)
        square, each = np.empty((count, count)), np.arange(count)
        for rows in blocks(square):
            square[rows] = distances_between(y, each[rows], each)
    return pd.DataFrame(square, space.table.index, space.table.index, copy=False)
