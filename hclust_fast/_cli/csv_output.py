"""Writes a frame as CSV in which text stays text.

Arrow's writer would quote every name, which trips tools such as `join`, and Python's leaves a lone
carriage return unquoted, which a spreadsheet takes for the start of a row.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import TEXT
from .header import NUMBER

_CELLS_AT_A_TIME = 1 << 21
_FORMULA = r"^[\t\r]|^[\s\x00-\x1f]*[-+=@]"
# Some spreadsheets also split a line at tabs or semicolons.
_NEEDS_QUOTES = r'[",\r\n]|[;\t]\s*[-+=@]'
_EITHER = r'[-+=@",\t\r\n]'  # both need one of these, and one long search is far quicker


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """With the index in front. A missing value is an empty field."""
    header = _fields(pd.Index([*frame.index.names, *frame.columns]).map(str))
    step = _CELLS_AT_A_TIME // len(header) + 1
    with path.open("wb") as file:
        file.writelines((_joined(header, len(header), ",")[0].as_buffer(), b"\n"))
        for start in range(0, len(frame), step):
            lines = _lines(frame.iloc[start : start + step])
            file.writelines((_joined(lines, len(lines), "\n")[0].as_buffer(), b"\n"))


def _lines(frame: pd.DataFrame) -> pa.Array:
    columns = [_fields(frame.index.get_level_values(level)) for level in range(frame.index.nlevels)]
    frame = frame.reset_index(drop=True)  # or Arrow's look for attributes would hash every name
    # Neighbouring columns of floats are written together, as there may be 40,000 of them.
    is_float = np.array([dtype.kind == "f" for dtype in frame.dtypes])
    starts = np.flatnonzero(~(is_float & np.append(False, is_float[:-1])))
    for start, stop in zip(starts, [*starts[1:], len(is_float)], strict=True):
        if is_float[start]:
            columns.append(_floats(frame.iloc[:, start:stop].to_numpy()))
        else:
            columns.append(_fields(frame.iloc[:, start]))
    return pc.binary_join_element_wise(*columns, _text(","))


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, TEXT)


def _joined(texts: pa.Array, count: int, separator: str) -> pa.Array:
    """Each run of `count` texts as one."""
    runs = pa.LargeListArray.from_arrays(np.arange(0, len(texts) + 1, count), texts)
    return pc.binary_join(runs, _text(separator))


def _floats(values: Any) -> pa.Array:
    values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    texts = pc.cast(pa.array(values.ravel(), from_pandas=True), TEXT).fill_null("")
    return _joined(pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0"), values.shape[1], ",")


def _fields(values: pd.Index | pd.Series) -> pa.Array:
    if values.dtype == object:
        values = values.map(str, na_action="ignore")
    texts = pc.cast(pa.array(values, from_pandas=True), TEXT).fill_null("")
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if values.dtype.kind in "iu":
        return texts
    if not pc.match_substring_regex(_joined(texts, len(texts), ""), _EITHER)[0].as_py():
        return texts
    if pc.any(is_formula := pc.match_substring_regex(texts, _FORMULA)).as_py():
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, f"^{NUMBER}$"))
        texts = pc.if_else(is_formula, _between("'", texts, ""), texts)
    if pc.any(needs_quotes := pc.match_substring_regex(texts, _NEEDS_QUOTES)).as_py():
        quoted = _between('"', pc.replace_substring(texts, '"', '""'), '"')
        texts = pc.if_else(needs_quotes, quoted, texts)
    return texts


def _between(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(_text(before), texts, _text(after), _text(""))
