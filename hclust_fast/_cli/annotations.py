"""Reads a file of annotations: names in the first column, and a track in each of the others."""

import argparse
from pathlib import Path

import pandas as pd

from .cells import as_numbers
from .columns import made_distinct
from .header import MISSING, Note
from .reading import format_of, read_columns
from .tables import as_text


def read_annotations(path: Path, options: argparse.Namespace, note: Note) -> pd.DataFrame:
    """The file has a header. It shares only the input's --encoding and --decimal."""
    own = {"input": path, "header": True, "skip_footer": 0}
    unset = ("format", "metric", "delimiter", "quotes", "sheet", "skip_rows")
    options = argparse.Namespace(**vars(options) | dict.fromkeys(unset) | own)
    if (form := format_of(options)) in ("npy", "phylip"):
        raise ValueError(f"annotations need named columns, which {path} lacks")
    table = read_columns(form, options, lambda text: note(f"{path.name}: {text}"))[0]
    if table.num_columns < 2:
        raise ValueError(f"{path} needs a column of names, and then one for each annotation")
    names = pd.Index(as_text(table[0]).to_pandas().str.strip(), object)
    tracks, titles = {}, made_distinct([title or "annotation" for title in table.column_names[1:]])
    for title, column in zip(titles, table.columns[1:], strict=True):
        if form == "parquet":
            tracks[title] = column.to_pandas()
            continue
        (numbers,), is_word = as_numbers([column], options.decimal)
        texts = column.to_pandas().str.strip()
        tracks[title] = texts.mask(texts.isin(MISSING)) if is_word.any() else pd.Series(numbers)
    frame = pd.DataFrame(tracks).set_axis(names)
    return frame[(names != "") | frame.notna().any(axis=1)]
