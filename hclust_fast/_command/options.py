"""The command's options."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}; see --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("hclust_fast"))
        parser.exit()


def _setting(convert: Callable[[str], Any], form: str) -> Callable[[str], tuple[str, Any]]:
    """Reads COLUMN=VALUE. Without a column, the value is for all."""

    def read(text: str) -> tuple[str, Any]:
        column, _, value = text.rpartition("=")
        try:
            return column, convert(value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected {form}, not {text!r}") from None

    return read


def parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hclust-fast",
        description="Cluster the rows of a table. Writes labels.csv, linkage.npy, summary.csv, "
        "record.json and report.html.",
        allow_abbrev=False,
    )
    parser.add_argument("input", type=Path, metavar="INPUT", help="CSV, TSV, Parquet, xlsx or .npy")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")

    add = parser.add_argument_group("choices", "Options with COLUMN= may be repeated.").add_argument
    by_column: dict[str, Any] = {"action": "append", "default": []}
    how = _setting(str, "")
    add(
        "--method",
        required=True,
        metavar="M",
        help="single, complete, average, weighted, ward, centroid, median or member_median",
    )
    add(
        "--scale",
        required=True,
        type=how,
        metavar="[COLUMN=]S",
        **by_column,
        help="none, center, zscore, range or robust",
    )
    add(
        "--metric",
        metavar="M",
        help="euclidean by default; gower for text; precomputed for distances",
    )
    add("--p", type=float, help="minkowski's power")
    add(
        "--features",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="the columns to use, apart or with commas; all by default",
    )
    add("--id", metavar="COLUMN", help="names the rows, and is not a feature")
    add("--transform", type=how, metavar="[COLUMN=]T", **by_column, help="log, log1p or sqrt")
    add(
        "--feature-weight",
        type=_setting(float, "COLUMN=NUMBER"),
        metavar="COLUMN=W",
        **by_column,
        help="1 by default",
    )
    add(
        "--kind",
        type=how,
        metavar="COLUMN=K",
        **by_column,
        help="for gower: numeric, ordinal, nominal, boolean or asymmetric",
    )
    add(
        "--missing",
        default="error",
        choices=("error", "drop", "pairwise"),
        help="what a gap leads to; error by default",
    )

    cut = parser.add_argument_group(
        "cut", "By default, at the k from 2 to 10 with the highest silhouette."
    )
    where = cut.add_mutually_exclusive_group()
    where.add_argument("-k", type=int, help="the number of clusters")
    where.add_argument(
        "--height", type=float, metavar="H", help="keep the merges up to this height"
    )
    cut.add_argument("--min-size", type=int, metavar="N", help="label smaller clusters -1")

    add = parser.add_argument_group("reading").add_argument
    yes_or_no = argparse.BooleanOptionalAction
    add("--header", action=yes_or_no, help="whether the first row names the columns")
    add("--skip-rows", type=int, metavar="N", help="lines above the header")
    add("--delimiter", metavar="CHARACTER", help="found from the file by default")
    add("--decimal", default=".", choices=(".", ","), metavar="MARK", help="'.' by default, or ','")
    add(
        "--encoding",
        default="utf-8",
        choices=("utf-8", "utf-16", "latin-1"),
        help="utf-8 by default",
    )
    add("--sheet", metavar="NAME", help="of a workbook; the first by default")

    add = parser.add_argument_group("running").add_argument
    add(
        "--checks",
        action=yes_or_no,
        help="refit for the report's checks; by default on small tables",
    )
    add("--progress", action=yes_or_no, help="show a bar; by default on a terminal")
    add("--workers", type=int, metavar="N", help="threads")
    add("--max-memory", metavar="SIZE", help="such as 4GB, for building the tree")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, for building the tree")
    return parser
