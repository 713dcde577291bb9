"""Reads a distance matrix in PHYLIP's format.

The first line gives the number of items. Each item then starts a line with its name, and its
distances follow, over several lines if need be. The file does not say which entries it holds or
where a name ends, so each form is tried, and must account for every line. Where several do, the
diagonal decides.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._inputs.arrays import Floats
from ..._inputs.names import shown
from .delimited import read_as_utf8

Lines = list[tuple[int, str]]
Split = Callable[[str], tuple[str, str]]

_NAME_WIDTH = 10
# The columns of row i among n: all; below the diagonal; the same with it; and the two above.
_SHAPES: tuple[Callable[[int, int], range], ...] = (
    lambda i, n: range(n),
    lambda i, n: range(i),
    lambda i, n: range(i + 1),
    lambda i, n: range(i + 1, n),
    lambda i, n: range(i, n),
)


class _Misfit(Exception):
    """Holds the number of the line that a form could not read, why, and if all else fits."""


def read_phylip(options: argparse.Namespace) -> pd.DataFrame:
    """A square frame, with NaN for the entries that the file leaves out."""
    texts = read_as_utf8(options).decode().replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [(number, text) for number, text in enumerate(texts, 1) if text.strip()]
    if not (lines and re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", lines[0][1])):
        raise ValueError(
            f"the first line of {options.input} must be the number of items, as in a PHYLIP "
            "distance matrix; for another format, pass --format"
        )
    count, misfits = int(lines[0][1]), []
    best, least_doubt = None, 3
    for split, shape in product((_first_word, _before_tab, _fixed_width), _SHAPES):
        has_diagonal = 0 in shape(0, count)
        if least_doubt <= (0 if has_diagonal else 1):
            continue
        try:
            names, rows = zip(*_items(lines, count, split, shape), strict=True)
        except _Misfit as misfit:
            misfits.append(misfit.args)
            continue
        matrix = np.full((count, count), np.nan)
        for i, row in enumerate(rows):
            matrix[i, shape(i, count)] = row
        # A level diagonal is no accident. An uneven one comes from numbers that end the names.
        is_level = has_diagonal and np.allclose(matrix.diagonal(), matrix[0, 0], equal_nan=True)
        if (doubt := 0 if is_level else 1 + int(abs(matrix[0, 0]) > 0)) < least_doubt:
            best = pd.DataFrame(matrix, pd.Index(names, name="id"), list(names), copy=False)
            least_doubt = doubt
    if best is None:
        number, cause, *_ = max(misfits, key=lambda misfit: (misfit[2:], misfit[0]))
        raise ValueError(f"line {number:,} of {options.input} {cause}")
    return best


def _first_word(text: str) -> tuple[str, str]:
    name = text.split(None, 1)[0]
    return name, text.lstrip().removeprefix(name)


def _before_tab(text: str) -> tuple[str, str]:
    name, _, rest = text.partition("\t")
    return name.strip(), rest


def _fixed_width(text: str) -> tuple[str, str]:
    return text[:_NAME_WIDTH].strip(), text[_NAME_WIDTH:]


def _items(
    lines: Lines, count: int, split: Split, shape: Callable[[int, int], range]
) -> Iterator[tuple[str, Floats]]:
    waiting, seen, repeats = iter(lines[1:]), set(), []
    cut_short = _Misfit(lines[-1][0], f"is the last, but the {count:,} items are not complete")
    for i in range(count):
        if (line := next(waiting, None)) is None:
            raise cut_short
        name, rest = split(line[1])
        if name in seen and split is _first_word:  # as "Seq" would be, for "Seq 1" and "Seq 2"
            repeats.append(_Misfit(line[0], f"repeats the name {shown(name)}", True))
        seen.add(name)
        wanted, parts = len(shape(i, count)), [_numbers(line[0], rest)]
        found = len(parts[0])
        while found < wanted:
            if (line := next(waiting, None)) is None:
                raise cut_short
            parts.append(_numbers(*line))
            found += len(parts[-1])
        if found > wanted:
            raise _Misfit(line[0], f"brings {shown(name)} to {found:,} distances, not {wanted:,}")
        yield name, np.concatenate(parts)
    if line := next(waiting, None):
        raise _Misfit(line[0], f"comes after the last of the {count:,} items; keep one matrix")
    if repeats:
        raise repeats[0]


def _numbers(number: int, text: str) -> Floats:
    plain = text.replace("NA", "nan").replace("nanN", "nan").strip()
    try:
        if len(text) < 1000:  # for which a call of Arrow costs more than it saves
            return np.array(plain.split(), np.float64)
        words = pc.ascii_split_whitespace(plain).values
        return np.asarray(pc.cast(words, pa.float64()))
    except ValueError:
        raise _Misfit(number, f"holds {shown(text.strip())} where distances are due") from None
