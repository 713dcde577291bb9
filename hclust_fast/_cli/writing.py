"""Writes the chosen files, so that a run which fails leaves the earlier ones whole."""

import argparse
import contextlib
import json
import signal
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import hclust_fast as hc

from .._analysis.clusters import medoid_rows
from .._analysis.space import Form
from .._runtime.interrupts import INTERRUPTS, handled_by
from .._runtime.thread_pool import side_by_side
from .csv_output import write_csv
from .header import Note
from .outputs import FILES

_MOST_MEANS = 1_000_000
_ROWS_PER_MEAN = 25  # bytes of its text, where a value of the input may have just one


@contextlib.contextmanager
def draft_of(folder: Path, source: Path, outputs: Sequence[str], note: Note) -> Iterator[Path]:
    """Yield a folder to write into, whose files replace those of `folder` at the end."""
    names = [FILES[output] for output in outputs]
    for target in (folder / name for name in names):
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
                for name in names:
                    (Path(draft) / name).replace(folder / name)
    except BaseException:
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
        raise
    others = (folder / name for name in FILES.values() if name not in names)
    if older := [path.name for path in others if path.exists() and not path.samefile(source)]:
        note(f"not from this run, and left as they were: {', '.join(older)}")


@dataclass(frozen=True)
class Writer:
    """It has a method for each name in `FILES`, which takes the path to write."""

    groups: hc.Groups
    options: argparse.Namespace
    note: Note

    def write_all(self, folder: Path) -> None:
        def write(*names: str) -> None:
            for name in names:
                getattr(self, name)(folder / FILES[name])

        others = [name for name in self.options.outputs if name != "report"]
        if others == self.options.outputs:
            write(*others)
        else:
            side_by_side(lambda: write("report"), lambda: write(*others))

    def labels(self, path: Path) -> None:
        write_csv(_with_row_names(self.groups.labels.to_frame()), path)

    def linkage(self, path: Path) -> None:
        np.save(path, self.groups.tree.Z)

    def summary(self, path: Path) -> None:
        """By default, the means are left out where as text they could outgrow a large input."""
        cut = self.groups._cut
        means = cut.k * len(cut.fit.whole.features) * (cut.fit.space.form is not Form.PACKED)
        is_small = means <= _MOST_MEANS or cut.k * _ROWS_PER_MEAN <= len(cut.labels)
        if is_small or self.options.has_outputs:
            write_csv(self.groups.summary(), path)
            return
        self.note(
            f"{path.name} has the clusters' sizes without their {means:,} means; name summary in "
            "--outputs to get those"
        )
        write_csv(pd.DataFrame({"size": cut.sizes}).rename_axis("cluster"), path)

    def record(self, path: Path) -> None:
        items = self.groups.record().items()
        entries = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items)
        path.write_text("{\n" + ",\n".join(entries) + "\n}\n")

    def report(self, path: Path) -> None:
        self.groups.report(path, checks=self.options.checks)

    def medoids(self, path: Path) -> None:
        cut = self.groups._cut
        columns = {"cluster": np.arange(cut.k), "size": cut.sizes}
        frame = pd.DataFrame(columns, self.groups.tree.index[medoid_rows(cut)])
        write_csv(_with_row_names(frame), path)

    def newick(self, path: Path) -> None:
        path.write_text(self.groups.tree.to_newick() + "\n", "utf-8", newline="")

    def merges(self, path: Path) -> None:
        write_csv(self.groups.tree.merges(), path)


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the rows' names a heading, and one that no other column has."""
    taken = {name.lower() for name in frame.columns}
    names = ["id" if str(name).lower() in taken else name or "row" for name in frame.index.names]
    return frame.rename_axis(names)
