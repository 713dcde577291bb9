"""Runs the command: read, cluster, cut, write."""

import argparse
import contextlib
import gc
import importlib
import importlib.util
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any

import hclust_fast as hc

from .._team import side_by_side
from .options import parser

# The library's errors name its arguments. Here they have to name options.
_AS_OPTIONS = (
    (r"\b(missing|metric|scale)='(\w+)'", r"--\1 \2"),
    (r"out of features, convert it,", "out of --features, name it with --id, convert it,"),
    (r"^(features|scale|transform|missing|workers) ", r"--\1 "),
    (r"\bfeature_weights\b", "--feature-weight"),
    (r"^unexpected argument 'p'.*", "--p needs --metric minkowski"),
    (r"^unexpected argument 'kinds'.*", "--kind needs --metric gower"),
    (r"^kinds ", "--kind "),
    (r"\b(max|min)_(memory|size)\b(?!')", r"--\1-\2"),
    (r"^y ", "the table "),
)


def script() -> int:
    """`main`, in a process that ends with it."""
    # Collections while the libraries load and at exit would take a fifth of a second each.
    gc.set_threshold(200_000)
    sys.setswitchinterval(2e-4)  # or a thread that is importing holds up the others
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(options)
    except KeyboardInterrupt:
        _note("interrupted; nothing was written")
        return 130
    except ImportError as error:
        _note(
            f"{error}; the command needs the extra 'analysis': pip install 'hclust_fast[analysis]'"
        )
        return 1
    except (ValueError, TypeError, MemoryError, OSError, RuntimeError) as error:
        message = " ".join(str(error).split()) or "out of memory"
        for pattern, option in _AS_OPTIONS:
            message = re.sub(pattern, option, message)
        _note(message)
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0


def _note(text: str) -> None:
    print(f"hclust-fast: {_printable(text)}", file=sys.stderr)


def _printable(text: str) -> str:
    """Names from the file must not steer the terminal."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)


def _run(options: argparse.Namespace) -> None:
    from .reading import read_input
    from .writing import draft_of, write_all

    notes: list[str] = []  # held back, so that an error is one line
    with draft_of(options.output, options.input) as draft:
        table = read_input(options, notes.append)
        # Loading matplotlib takes as long as a small job, so it goes on beside the job.
        groups, _ = side_by_side(
            lambda: _group(table, options, notes.append),
            lambda: importlib.import_module("hclust_fast._analysis.report"),
        )
        write_all(groups, draft, options.checks)
    for note in notes:
        _note(note)
    print(_printable(f"{groups!r}\nWritten to {options.output}"))


def _group(table: Any, options: argparse.Namespace, note: Callable[[str], None]) -> "hc.Groups":
    from .cells import chosen_features

    names = list(getattr(table, "columns", range(table.shape[-1] if table.ndim == 2 else 0)))
    features = chosen_features(options.features, names)
    settings = _settings(options, names if features is None else features)
    with _client(options.scheduler) as executor:
        tree = hc.cluster(
            table, options.method, metric=options.metric, features=features,
            missing=options.missing, workers=options.workers, max_memory=options.max_memory,
            progress=sys.stderr.isatty() if options.progress is None else options.progress,
            executor=executor, **settings,
        )  # fmt: skip
    if options.k is not None or options.height is not None:
        return tree.cut(options.k, height=options.height, min_size=options.min_size)
    groups = _best_cut(tree, options.min_size)
    note(f"cut at k = {groups.k}, by the silhouettes up to 10; -k sets another")
    return groups


def _client(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return contextlib.nullcontext()
    if not importlib.util.find_spec("distributed"):
        raise ValueError("--scheduler needs the extra 'dask': pip install 'hclust_fast[dask]'")
    if not address.strip():  # for which Dask might start a cluster of its own
        raise ValueError("--scheduler is empty; give an address such as tcp://host:8786")
    client: Any = importlib.import_module("distributed").Client(address, set_as_default=False)
    return contextlib.closing(client)


def _best_cut(tree: "hc.Tree", min_size: int | None) -> "hc.Groups":
    if min_size is None:
        silhouettes = tree.suggest_k()["silhouette"].dropna()
        return tree.cut(int(silhouettes.idxmax()) if len(silhouettes) else 1)
    cuts = [tree.cut(1, min_size=min_size)]
    with contextlib.suppress(ValueError):  # past the largest k attainable
        for k in range(2, 11):
            cuts.append(tree.cut(k, min_size=min_size))
    return max(cuts[1:] or cuts, key=lambda groups: groups.scores()["silhouette"])


def _settings(options: argparse.Namespace, features: list[Any]) -> dict[str, Any]:
    by_text = {str(name): name for name in features}
    settings: dict[str, Any] = {} if options.p is None else {"p": options.p}
    for argument, given in (
        ("scale", options.scale),
        ("transform", options.transform),
        ("feature_weights", options.feature_weight),
        ("kinds", options.kind),
    ):
        named = {by_text.get(column, column): value for column, value in given if column}
        for_all = [value for column, value in given if not column][-1:]
        if for_all and not named and argument in ("scale", "transform"):
            settings[argument] = for_all[0]
        elif given:
            settings[argument] = {name: value for name in features for value in for_all} | named
    return settings
