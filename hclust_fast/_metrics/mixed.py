"""Reads a table of mixed column types as numbers, without importing any data-frame library."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._arrays import Array, Floats, as_array, as_float64, as_real_array, check_table

KINDS = ("numeric", "ordinal", "nominal", "boolean", "asymmetric")
Kinds = Mapping[Any, str] | Sequence[str] | None


def encode(table: Any, name: str, kinds: Kinds) -> tuple[Floats, tuple[str, ...]]:
    """Categories become codes and gaps NaN. Also gives each column's kind."""
    if type(table) is np.ndarray and table.dtype.kind in "fiu" and kinds is None:
        check_table(table, name)
        return as_float64(table), ("numeric",) * table.shape[1]
    columns = list(_columns(table, name))
    check_table(np.broadcast_to(0, (len(columns[0][1]) if columns else 1, len(columns))), name)
    labels = [label for label, _, _ in columns]
    if kinds is None:
        kinds = {}
    elif isinstance(kinds, str) or (not isinstance(kinds, Mapping) and len(kinds) != len(labels)):
        raise ValueError(f"kinds must be a dict by column, or a list of {len(labels)} kinds")
    if isinstance(kinds, Mapping):
        for label in kinds.keys() - set(labels):
            raise ValueError(f"kinds names the column {label!r}, which {name} does not have")
        wanted = [kinds.get(label) for label in labels]
    else:
        wanted = list(kinds)
    encoded = [
        _encode_column(f"column {label!r} of {name}", values, kind or own_kind, own_kind)
        for (label, values, own_kind), kind in zip(columns, wanted, strict=True)
    ]
    return np.column_stack([codes for codes, _ in encoded]), tuple(kind for _, kind in encoded)


def _columns(table: Any, name: str) -> Iterator[tuple[Any, Array, str | None]]:
    """Each column's label and values and, for categories that come as codes, their kind."""
    if hasattr(table, "iter_columns"):  # polars
        for column in table.iter_columns():
            if type(column.dtype).__name__ == "Enum":
                yield column.name, column.to_physical().to_numpy(), "ordinal"
            else:
                yield column.name, column.to_numpy(), None
    elif hasattr(table, "iloc") and table.ndim == 2:  # pandas
        for label, column in table.items():
            if hasattr(column, "cat"):
                codes = column.cat.codes.to_numpy()
                kind = "ordinal" if column.cat.ordered else "nominal"
                yield label, np.where(codes < 0, np.nan, codes), kind
            else:
                is_plain = isinstance(column.dtype, np.dtype)
                yield label, column.to_numpy(None if is_plain else object), None
    else:
        # NumPy would turn the numbers of a mixed list into text.
        is_list = isinstance(table, list | tuple)
        array = as_array(table, name)
        array = np.array(table, object) if is_list and array.dtype.kind in "US" else array
        check_table(array, name)
        yield from ((label, column, None) for label, column in enumerate(array.T))


def _encode_column(
    where: str, values: Array, kind: str | None, own_kind: str | None
) -> tuple[Floats, str]:
    if kind is not None and kind not in KINDS:
        raise ValueError(f"the kind of {where} must be one of {', '.join(KINDS)}; got {kind!r}")
    if values.dtype.kind in "mMc":
        raise TypeError(f"{where} holds {values.dtype}; convert it to real numbers")
    if values.dtype.kind in "OUST":
        items = [None if _is_gap(item) else item for item in values.tolist()]
        known = [item for item in items if item is not None]
        is_real = [isinstance(item, numbers.Number | np.bool_) for item in known]
        if not all(is_real):
            if kind not in (None, "nominal", "boolean"):
                raise TypeError(
                    f"{where} holds {known[is_real.index(False)]!r}, so it cannot be {kind}"
                )
            codes: dict[Any, float] = {None: np.nan}
            return np.array(
                [codes.setdefault(item, len(codes)) for item in items], float
            ), "nominal"
        if known and all(isinstance(item, bool | np.bool_) for item in known):
            kind = kind or "boolean"
        values = as_real_array(np.array(items, object), where)
    kind = kind or ("boolean" if values.dtype == bool else "numeric")
    if kind == "nominal" or (kind == "ordinal" and own_kind is None):
        ranks = np.unique(values, return_inverse=True)[1]
        values = np.where(values == values, ranks, np.nan)
    return as_float64(values), kind


def _is_gap(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType") or item != item
