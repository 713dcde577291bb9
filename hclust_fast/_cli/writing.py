"""Writes the five files, so that a run which fails leaves the earlier ones whole."""

import contextlib
import json
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import hclust_fast as hc

from .._runtime.interrupts import INTERRUPTS, handled_by
from .._runtime.thread_pool import side_by_side
from .csv_output import write_csv
from .header import Note

FILES = ("labels.csv", "linkage.npy", "summary.csv", "record.json", "report.html")
_MOST_MEANS = 1_000_000
_ROWS_PER_MEAN = 25  # bytes of its text, where a value of the input may have just one


@contextlib.contextmanager
def draft_of(folder: Path, source: Path) -> Iterator[Path]:
    """Yield a folder to write into, whose files replace those of `folder` at the end."""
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


def write_all(groups: hc.Groups, folder: Path, checks: bool | None, note: Note) -> None:
    side_by_side(
        lambda: groups.report(folder / "report.html", checks=checks),
        lambda: _write_tables(groups, folder, note),
    )


def _summary(groups: hc.Groups, note: Note) -> pd.DataFrame:
    """Leave out the means where, as text, they could outgrow a large input."""
    cut = groups._cut
    means = cut.k * len(cut.fit.whole.features)
    if means <= _MOST_MEANS or cut.k * _ROWS_PER_MEAN <= len(cut.labels):
        return groups.summary()
    note(f"summary.csv has the clusters' sizes without their {means:,} means")
    return pd.DataFrame({"size": cut.sizes}).rename_axis("cluster")


def _write_tables(groups: hc.Groups, folder: Path, note: Note) -> None:
    labels = groups.labels
    names = [
        "id" if str(name).lower() == "cluster" else name or "row" for name in labels.index.names
    ]
    write_csv(labels.rename_axis(names).to_frame(), folder / "labels.csv")
    np.save(folder / "linkage.npy", groups.tree.Z)
    write_csv(_summary(groups, note), folder / "summary.csv")
    entries = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in groups.record().items())
    (folder / "record.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
