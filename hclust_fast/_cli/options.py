"""The command's options."""

import argparse
import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .._distances.metrics.mixed import KINDS
from .._distances.metrics.registry import find_metric
from .._inputs.methods import METHODS
from .._inputs.names import suggestion
from .outputs import DEFAULT, DRAWN, FILES, OF_THE_TREE


class WrongOption(ValueError):
    """A fault of the options that shows only once the kind of input is known."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}; see --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("hclust_fast"))
        parser.exit()


def _setting(convert: Callable[[str], Any], form: str) -> Callable[[str], tuple[str, Any]]:
    """Make a reader of COLUMN=VALUE. Without a column, the value is for all."""

    def read(text: str) -> tuple[str, Any]:
        column, _, value = text.rpartition("=")
        try:
            return column, convert(value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected {form}, not {text!r}") from None

    return read


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number of 0 or more, not {text!r}")
    return int(text)


def _outputs(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in FILES:
            raise argparse.ArgumentTypeError(f"unknown output {name!r}; {suggestion(name, FILES)}")
    return names


def _delimiter(text: str) -> str:
    text = {r"\t": "\t", "tab": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        raise argparse.ArgumentTypeError(
            f"Python knows no encoding {name!r}; usual ones are utf-8, cp1252 and utf-16"
        ) from None
    return name


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Read the options. Exit with status 2, and one line, if an option is wrong."""
    parser = _parser()
    options = [text.partition("=")[0] for text in arguments if re.match(r"--\w", text)]
    known = set(re.findall(r"--[\w-]+", parser.format_usage())) | {"--help", "--output"}
    for option in (option for option in options if option not in known and "--" not in arguments):
        longer = sorted(name for name in known if name.startswith(option))
        nearest = longer or difflib.get_close_matches(option, known, 1)
        hint = f"did you mean {nearest[0]}?" if nearest else "see --help"
        parser.exit(2, f"{parser.prog}: unknown option {option}; {hint}\n")
    parsed = parser.parse_args(arguments)
    given = {name: getattr(parsed, name) for name in _parameters()}
    parsed.method_args = {name: value for name, value in given.items() if value is not None}
    for name in parsed.method_args:
        owners = _parameters()[name]
        if parsed.method.lower() not in map(str.lower, owners):
            parser.error(f"--{name} needs --method {owners[0]}")
    if parsed.max_height is not None and parsed.k is None:
        parsed.height = parsed.max_height if parsed.height is None else parsed.height
        if parsed.height > parsed.max_height:
            parser.error("--height cannot be above --max-height")
    parsed.has_outputs = bool(parsed.outputs)
    parsed.outputs = list(dict.fromkeys(parsed.outputs or DEFAULT))
    parsed.needs_cut = not set(parsed.outputs) <= set(OF_THE_TREE)
    parsed.has_cut = parsed.needs_cut or parsed.k is not None or parsed.height is not None
    for name in ("annotations", "column_annotations", "column_k"):
        if getattr(parsed, name) is not None and set(DRAWN).isdisjoint(parsed.outputs):
            parser.error(f"--{name.replace('_', '-')} needs heatmap or report among the --outputs")
    if fault := _fault_of_pairs(parsed):
        parser.error(fault)
    return parsed


def _fault_of_pairs(options: argparse.Namespace) -> str | None:
    if options.pairs is None:
        return None if options.absent is None else "--absent needs --pairs"
    for name in ("id", "features", "exclude", "transpose"):
        if getattr(options, name):
            return f"--{name} does not go with --pairs, which names the only columns that are read"
    if options.absent is not None and not {"ordered", "heatmap"}.isdisjoint(options.outputs):
        return "with --absent most distances are unknown, so there is no ordered table or heatmap"
    if options.absent is not None and options.needs_cut and options.k is options.height is None:
        return "with --absent there is no silhouette to cut by; pass --height, --max-height or -k"
    return None


def settle_scale(options: argparse.Namespace) -> None:
    """Once the metric is known, ask for --scale unless it can only be none."""
    if options.scale:
        return
    if not (options.metric == "precomputed" or options.packed):
        metric = find_metric(options.metric or "euclidean", {})
        if not (metric.needs_raw_values or metric.is_mixed):
            raise WrongOption(
                f"--scale is needed under {metric.name} distance: none, center, zscore, range or "
                "robust"
            )
    options.scale = [("", "none")]


def _parameters() -> dict[str, list[str]]:
    """Map the name of each linkage's parameter to the names and aliases that take it."""
    owners: dict[str, list[str]] = {}
    for method in METHODS:
        if method.parameter:
            owners.setdefault(method.parameter.name, []).extend((method.name, *method.aliases))
    return owners


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hclust-fast",
        description="Cluster the rows of a table. By default it writes "
        + ", ".join(FILES[name] for name in DEFAULT)
        + ".",
        allow_abbrev=False,
    )
    parser.add_argument(
        "input", type=Path, metavar="INPUT", help="delimited text, Parquet, xlsx, .npy or PHYLIP"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--outputs", type=_outputs, action="extend", metavar="NAME,...", help=", ".join(FILES)
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")

    add = parser.add_argument_group("choices", "Options with COLUMN= may be repeated.").add_argument

    yes_or_no = argparse.BooleanOptionalAction

    def by_column(option: str, metavar: str, help: str, **more: Any) -> None:
        more = {"type": _setting(str, "")} | more
        add(option, metavar=metavar, help=help, action="append", default=[], **more)

    add("--method", required=True, metavar="M", help=", ".join(each.name for each in METHODS))
    for name, owners in _parameters().items():
        add(f"--{name}", type=float, help=f"the parameter of {owners[0]} linkage")
    scales = "none, center, zscore, range or robust; needed unless the metric takes only none"
    by_column("--scale", "[COLUMN=]S", scales)
    metrics = "euclidean by default; gower for text; precomputed for distances"
    add("--metric", type=str.lower, metavar="M", help=metrics)
    add("--p", type=float, help="minkowski's power")
    add(
        "--packed",
        action=yes_or_no,
        help="whether the numbers are bits, packed into bytes or words",
    )
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    add("--features", **columns, help="the columns to use, apart or with commas; all by default")
    add("--exclude", **columns, help="columns to leave out")
    add("--transpose", action="store_true", help="cluster the file's columns, not its rows")
    add("--id", metavar="COLUMN", help="names the rows, and is not a feature")
    by_column("--transform", "[COLUMN=]T", "log, log2, log10, log1p or sqrt")
    row_scales = "center, zscore, unit, total or hellinger, for each row; before --scale"
    add("--row-scale", metavar="S", help=row_scales)
    by_column("--feature-weight", "COLUMN=W", "1 by default", type=_setting(float, "COLUMN=NUMBER"))
    by_column("--kind", "COLUMN=K", f"for gower: {', '.join(KINDS)}")
    rules = ("error", "drop", "pairwise")
    add("--missing", default="error", choices=rules, help="for missing values; error by default")

    add = parser.add_argument_group("distances", "These imply --metric precomputed.").add_argument
    add("--similarity", type=float, metavar="TOP", help="the distance is TOP less the value")
    add("--symmetrize", choices=("mean", "min", "max"), help="combines a pair's two directions")
    listing = "the columns of a file that lists two items and their value in each row"
    add("--pairs", nargs=3, metavar=("A", "B", "VALUE"), help=listing)
    add("--absent", type=float, metavar="D", help="the distance of a pair that is not listed")

    cut = parser.add_argument_group(
        "cut",
        "By default, at --max-height, or else at the best silhouette among k = 2 to 10 and the "
        "largest gaps in height.",
    )
    where = cut.add_mutually_exclusive_group()
    where.add_argument("-k", type=int, help="the number of clusters")
    where.add_argument(
        "--height", type=float, metavar="H", help="keep the merges up to this height"
    )
    stop = "make no merge above this height, which can be far quicker"
    cut.add_argument("--max-height", type=float, metavar="H", help=stop)
    cut.add_argument("--min-size", type=int, metavar="N", help="label smaller clusters -1")

    add = parser.add_argument_group("heat map").add_argument
    tracks = "a table whose first column names the {}, and whose others are drawn as tracks"
    add("--annotations", type=Path, metavar="FILE", help=tracks.format("rows"))
    add("--column-annotations", type=Path, metavar="FILE", help=tracks.format("features"))
    add("--column-k", type=int, metavar="K", help="set so many clusters of the columns apart")

    add = parser.add_argument_group("reading").add_argument
    formats = ("text", "parquet", "xlsx", "npy", "phylip")
    add("--format", choices=formats, help="from the file's suffix by default")
    add("--header", action=yes_or_no, help="whether the first row names the columns")
    add("--skip-rows", type=_count, metavar="N", help="lines above the header")
    add("--skip-footer", type=_count, default=0, metavar="N", help="filled lines below the table")
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="found from the file by default")
    add("--quotes", action=yes_or_no, help="whether double quotes enclose fields")
    add("--decimal", default=".", choices=(".", ","), metavar="MARK", help="'.' by default, or ','")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="utf-8 by default")
    add("--sheet", metavar="NAME", help="of a workbook; the first by default")

    add = parser.add_argument_group("running").add_argument
    add(
        "--checks",
        action=yes_or_no,
        help="the report's refits in full, or none; by default sampled",
    )
    add("--progress", action=yes_or_no, help="show a bar; by default on a terminal")
    add("--verbose", action="store_true", help="log each stage to standard error")
    add("--workers", type=int, metavar="N", help="threads")
    add("--max-memory", metavar="SIZE", help="such as 4GB, for building the tree")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, for building the tree")
    return parser
