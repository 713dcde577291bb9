"""Writes the chosen files, so that a run which fails leaves the earlier ones whole."""

import argparse
import contextlib
import json
import signal
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hclust_fast as hc

from .._analysis.clusters import medoid_rows
from .._analysis.leaves import leaf_order
from .._analysis.space import Form
from .._analysis.tables.matching import positions
from .._inputs.names import shown
from .._runtime.interrupts import INTERRUPTS, handled_by
from .._runtime.thread_pool import side_by_side
from .csv_output import write_csv
from .header import Note
from .messages import in_options
from .outputs import DRAWN, FILES

_PRINT_DPI = 300
_MOST_MEANS = 1_000_000
_ROWS_PER_MEAN = 25  # bytes of its text, where a value of the input may have just one


@contextlib.contextmanager
def draft_of(
    folder: Path, sources: Sequence[Path], outputs: Sequence[str], note: Note
) -> Iterator[Path]:
    """Yield a folder to write into, whose files replace those of `folder` at the end."""
    names = [FILES[output] for output in outputs]

    def is_read(path: Path) -> bool:
        return path.exists() and any(each.exists() and path.samefile(each) for each in sources)

    for target in (folder / name for name in names):
        if target.is_dir() or is_read(target):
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
    if older := [path.name for path in others if path.exists() and not is_read(path)]:
        note(f"not from this run, and left as they were: {', '.join(older)}")


@dataclass(frozen=True)
class Writer:
    """It has a method for each name in `FILES`, which takes the path to write."""

    groups: hc.Groups
    options: argparse.Namespace
    note: Note
    tracks: Mapping[str, pd.DataFrame]  # by the argument of `heatmap`

    def write_all(self, folder: Path) -> None:
        def write(*names: str) -> None:
            for name in names:
                getattr(self, name)(folder / FILES[name])

        # matplotlib's settings are global, so all that it draws shares a thread.
        drawn = [name for name in self.options.outputs if name in DRAWN]
        others = [name for name in self.options.outputs if name not in DRAWN]
        if drawn:
            side_by_side(lambda: write(*drawn), lambda: write(*others))
        else:
            write(*others)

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
        options = self.options
        self.groups.report(
            path, checks=options.checks, source=options.input.name, heatmap=self._heatmap_options,
            progress=options.progress,
        )  # fmt: skip

    def medoids(self, path: Path) -> None:
        cut = self.groups._cut
        columns = {"cluster": np.arange(cut.k), "size": cut.sizes}
        frame = pd.DataFrame(columns, self.groups.tree.index[medoid_rows(cut)])
        write_csv(_with_row_names(frame), path)

    def newick(self, path: Path) -> None:
        path.write_text(self.groups.tree.to_newick() + "\n", "utf-8", newline="")

    def merges(self, path: Path) -> None:
        """A child that is a row has its name beside its number."""
        merges, index = self.groups.tree.merges(), self.groups.tree.index
        if index.nlevels > 1:
            index = index.map(lambda levels: " ".join(map(str, levels)))
        names = index.astype(str).array
        for side in ("left", "right"):
            leaves = merges[side].where(merges[side] < len(index), -1).to_numpy()
            merges[f"{side}_name"] = names.take(leaves, allow_fill=True)
        write_csv(merges, path)

    def ordered(self, path: Path) -> None:
        """The values that were clustered, or the given distances, in the order of the heat map."""
        tree, cut = self.groups.tree, self.groups._cut
        rows = columns = leaf_order(tree.Z)
        if cut.fit.space.form is Form.MATRIX:
            frame = tree.distances()
        else:
            frame, columns = tree.values(), np.arange(len(cut.fit.whole.features))
            try:
                fit = tree.column_tree()._fit
            except ValueError as error:
                self.note(
                    f"{path.name} keeps the order of the columns, as they have no tree: {error}"
                )
            else:
                columns = np.append(columns[fit.is_kept][leaf_order(fit.Z)], columns[~fit.is_kept])
        frame = frame.iloc[rows, columns].rename(columns=str)
        if self.options.has_cut:
            frame = frame.rename(columns={"cluster": "cluster (feature)"})
            frame.insert(0, "cluster", cut.labels[rows])
        write_csv(_with_row_names(frame), path)

    def heatmap(self, path: Path) -> None:
        from .._analysis.plots.canvas import TextFigure
        from .._analysis.plots.contents import contents
        from .._analysis.plots.heatmap import heatmap

        cut = self.groups._cut
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            cells = contents(cut if self.options.has_cut else cut.fit, **self._heatmap_options)
            figure = heatmap(cells, TextFigure(), resizes=True)
            figure.savefig(path, dpi=_PRINT_DPI, metadata={"CreationDate": None})
        if caught:  # such as one for each character that the font lacks
            self.note(f"{path.name}: {caught[0].message}")

    @cached_property
    def _heatmap_options(self) -> dict[str, Any]:
        tree, options = self.groups.tree, dict[str, Any](self.tracks)
        is_matrix = tree._fit.space.form is Form.MATRIX
        for argument, frame in self.tracks.items():
            is_of_rows = is_matrix or argument == "row_annotations"
            names = tree.index if is_of_rows else pd.Index(tree._fit.whole.features)
            if (is_absent := positions(frame.index, names, argument) < 0).any():
                self.note(
                    in_options(
                        f"{argument} lacks {is_absent.sum():,} of {len(names):,} names, such as "
                    )
                    + f" {shown(str(names[is_absent.argmax()]))}; those are drawn as missing"
                )
        if (k := self.options.column_k) is not None:
            columns = tree if is_matrix else tree.column_tree()
            if not 1 <= k <= len(columns.index):
                raise ValueError(f"--column-k must be from 1 to {len(columns.index):,}, not {k}")
            options["columns"] = columns.cut(k)
        return options


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the rows' names a heading, and one that no other column has."""
    taken = {name.lower() for name in frame.columns}
    names = ["id" if str(name).lower() in taken else name or "row" for name in frame.index.names]
    return frame.rename_axis(names)
