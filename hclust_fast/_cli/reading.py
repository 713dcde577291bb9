"""Chooses the reader of the input file."""

import argparse
import importlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._analysis.tables.ids import refuse_id_names
from .._inputs.arrays import Array
from .columns import listed
from .formats.delimited import read_delimited
from .formats.phylip import read_phylip
from .header import Note
from .options import WrongOption, settle_scale
from .pairs import pairs_frame
from .tables import as_frame, from_cells

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".phy", ".phylip"), "phylip"),
    ".npy": "npy",
}


def format_of(options: argparse.Namespace) -> str:
    """That of the input, once it is known to be a file that can be read."""
    path: Path = options.input
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty: it has no rows")
    suffix = path.suffix.lower()
    if options.format is None and suffix in (".xls", ".ods", ".npz"):
        raise ValueError(f"{suffix} files are not read; save {path} as CSV, xlsx or .npy")
    return str(options.format or _FORMATS.get(suffix, "text"))


def read_input(options: argparse.Namespace, note: Note) -> tuple[Any, dict[str, Any]]:
    """A frame whose index names the rows, or an array; and how `cluster` is to choose from it.

    Where the file or an option implies distances, this sets the metric in `options`.
    """
    form = format_of(options)
    if form == "phylip" or options.similarity is not None or options.symmetrize or options.pairs:
        options.metric = options.metric or "precomputed"
    if options.packed and form not in ("npy", "parquet"):  # text gives the bits no width
        raise WrongOption("--packed needs unsigned integers, in a .npy or Parquet file")
    if form != "npy":
        settle_scale(options)
    if options.pairs:
        frame = _read_pairs(form, options, note)
        pa.default_memory_pool().release_unused()  # the cells took more than the tree will
        return frame, {"pairs": list(frame.columns), "absent": options.absent}
    if form in ("npy", "phylip") and options.id is not None:
        raise ValueError(f"a {form} file has no column for --id")
    if form in ("npy", "phylip"):
        table, chosen = _read_matrix(form, options)
    else:
        table, chosen = _read_table(form, options, note)
    if options.similarity and table.ndim == 2 and (np.asarray(table[:20]).diagonal() == 0).all():
        note("the diagonal's zeros are read as blanks; leave out --similarity for distances")
    return table, chosen


def read_columns(form: str, options: argparse.Namespace, note: Note) -> tuple[Any, int]:
    """Arrow's table, and how many of its first columns a Parquet file saved as row names."""
    # openpyxl and Arrow's Parquet reader take a while to load.
    if form == "parquet":
        table, levels = importlib.import_module(".formats.parquet", __package__).read_parquet(
            options
        )
        return table, levels
    if form == "xlsx":
        return importlib.import_module(".formats.workbook", __package__).read_sheet(
            options, note
        ), 0
    return read_delimited(options, note), 0


def _read_pairs(form: str, options: argparse.Namespace, note: Note) -> pd.DataFrame:
    if form in ("npy", "phylip"):
        raise ValueError(f"a {form} file has no columns for --pairs")
    no_matrix = argparse.Namespace(**vars(options) | {"metric": None})  # and so no triangle
    return pairs_frame(read_columns(form, no_matrix, note)[0], form != "parquet", options, note)


def _read_table(form: str, options: argparse.Namespace, note: Note) -> tuple[Any, dict[str, Any]]:
    table, levels = read_columns(form, options, note)
    if form == "parquet":
        frame = as_frame(table, levels, None, options, note)
    else:
        frame = from_cells(table, options, note)
    is_settled = options.features or options.transpose
    if options.metric == "precomputed":
        return frame, {}
    if not is_settled and options.exclude and table.field(0).name not in ("", *frame.columns):
        refuse_id_names(
            frame, frame.columns
        )  # but `cluster` must not take the second for the first
        is_settled = True
    return frame, {"features": list(frame.columns)} if is_settled else {}


def _read_matrix(form: str, options: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """Among distances, --features and --exclude choose the items."""
    matrix: Any = read_phylip(options) if form == "phylip" else _read_array(options)
    names = list(getattr(matrix, "columns", range(matrix.shape[1] if matrix.ndim == 2 else 0)))
    chosen = {
        argument: listed(given, names, f"--{argument}")
        for argument, given in (("features", options.features), ("exclude", options.exclude))
        if given
    }
    if not chosen or options.metric != "precomputed" or len(matrix) != len(names):
        return matrix, chosen
    frame = pd.DataFrame(matrix, copy=False)
    is_kept = frame.columns.isin(set(chosen.get("features", names)) - {*chosen.get("exclude", ())})
    return frame.loc[is_kept, is_kept], {}


def _read_array(options: argparse.Namespace) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(options.input, "r")
    except OSError:
        raise
    except Exception as error:  # the header is parsed as Python, which fails in many ways
        raise ValueError(f"cannot read {options.input} as an array of numbers: {error}") from None
    if array.ndim == 1 and options.metric is None:
        options.metric = "precomputed"
    settle_scale(options)
    return array.T if options.transpose else array
