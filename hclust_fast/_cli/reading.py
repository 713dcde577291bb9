"""Chooses the reader of the input file."""

import argparse
import importlib
from pathlib import Path
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .columns import resolved, split_names
from .delimited import read_delimited
from .header import Note
from .phylip import read_phylip
from .tables import as_frame, from_cells

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".phy", ".phylip"), "phylip"),
    ".npy": "npy",
}


def read_input(options: argparse.Namespace, note: Note) -> tuple[Any, dict[str, Any]]:
    """A frame whose index names the rows, or an array; and how `cluster` is to choose from it.

    Where the file or an option implies distances, this sets the metric in `options`.
    """
    path: Path = options.input
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty: it has no rows")
    suffix = path.suffix.lower()
    if options.format is None and suffix in (".xls", ".ods", ".npz"):
        raise ValueError(f"{suffix} files are not read; save {path} as CSV, xlsx or .npy")
    form = options.format or _FORMATS.get(suffix, "text")
    if form == "phylip" or options.similarity is not None or options.symmetrize:
        options.metric = options.metric or "precomputed"
    if form in ("npy", "phylip") and options.id is not None:
        raise ValueError(f"a {form} file has no column for --id")
    if form == "npy":
        return _read_array(options)
    if form == "phylip":
        frame = read_phylip(options)
        excluded = split_names(options.exclude, list(frame.columns))
        left_out = resolved(excluded, list(frame.columns), "--exclude")
        return frame.drop(index=left_out, columns=left_out) if left_out else frame, {}
    # openpyxl and Arrow's Parquet reader take a while to load.
    if form == "parquet":
        table, levels = importlib.import_module(".parquet", __package__).read_parquet(options)
        frame = as_frame(table, levels, False, options, note)
    elif form == "xlsx":
        cells = importlib.import_module(".workbook", __package__).read_sheet(options, note)
        frame = from_cells(cells, options, note)
    else:
        frame = from_cells(read_delimited(options, note), options, note)
    return frame, {} if options.features is None else {"features": list(frame.columns)}


def _read_array(options: argparse.Namespace) -> tuple[Array, dict[str, Any]]:
    try:
        array: Array = np.lib.format.open_memmap(options.input, "r")
    except OSError:
        raise
    except Exception as error:  # the header is parsed as Python, which fails in many ways
        raise ValueError(f"cannot read {options.input} as an array of numbers: {error}") from None
    if array.ndim == 1 and options.metric is None:
        options.metric = "precomputed"
    array = array.T if options.transpose else array
    names = list(range(array.shape[1] if array.ndim == 2 else 0))
    return array, {
        argument: resolved(split_names(given, names), names, f"--{argument}")
        for argument, given in (("features", options.features), ("exclude", options.exclude))
        if given
    }
