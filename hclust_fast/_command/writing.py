"""Writes the five files, so that a run which fails leaves the earlier ones whole."""

import contextlib
import csv
import json
import re
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

import hclust_fast as hc

from .._interrupts import INTERRUPTS, handled_by
from .._team import side_by_side

FILES = ("labels.csv", "linkage.npy", "summary.csv", "record.json", "report.html")
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+$)\s*[-+=@\t\r]")


@contextlib.contextmanager
def draft_of(folder: Path, source: Path) -> Iterator[Path]:
    """A folder to write into, whose files replace those of `folder` at the end."""
    for target in (folder / name for name in FILES):
        if target.is_dir() or (target.exists() and source.exists() and target.samefile(source)):
            raise ValueError(
                f"{target} is the input or a folder, so it cannot be replaced; change -o"
            )
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"-o names {folder}, which is not a folder")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".draft") as draft:
            yield Path(draft)
            with handled_by(signal.SIG_IGN, INTERRUPTS):
                for name in FILES:
                    (Path(draft) / name).replace(folder / name)
    except BaseException:
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def write_all(groups: "hc.Groups", folder: Path, checks: bool | None) -> None:
    side_by_side(
        lambda: groups.report(folder / "report.html", checks=checks),
        lambda: _write_tables(groups, folder),
    )


def _write_tables(groups: "hc.Groups", folder: Path) -> None:
    _write_labels(groups.labels, folder / "labels.csv")
    np.save(folder / "linkage.npy", groups.tree.Z)
    summary = groups.summary()
    with (folder / "summary.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [("cluster", *summary.columns), *summary.itertuples()]
        csv.writer(file, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    entries = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in groups.record().items())
    (folder / "record.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")


def _write_labels(labels: pd.Series, path: Path) -> None:
    ids, name = labels.index, _as_text(labels.index.name or "row")
    if ids.dtype.kind not in "iuf":
        ids = ids.astype("string").map(_as_text)
    table = pd.DataFrame(
        {"id" if name.lower() == "cluster" else name: ids, "cluster": labels.to_numpy()}
    )
    duckdb.connect().from_df(table).write_csv(str(path.resolve()))


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return None if pd.isna(value) else value
