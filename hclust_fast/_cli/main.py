"""Runs the command: read, cluster, cut, write."""

import argparse
import contextlib
import gc
import importlib
import importlib.util
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import hclust_fast as hc

from .._runtime.extras import needs_extra
from .._runtime.progress import LOGGER
from .._runtime.thread_pool import side_by_side
from .columns import resolved
from .messages import in_options, likely_cause, printable, say
from .options import WrongOption, parse
from .outputs import DRAWN

_PACKAGES = ("pandas", "pyarrow", "matplotlib", "openpyxl", "scipy")
_REPORT = "hclust_fast._analysis.report.page"


def script() -> int:
    """Run `main` in a process that ends with it."""
    # Collections while the libraries load and at exit would take a fifth of a second each.
    gc.set_threshold(200_000)
    sys.setswitchinterval(2e-4)  # or a thread that is importing holds up the others
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    notes: list[str] = []  # held back, so that an error is one line
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with needs_extra("analysis", *_PACKAGES, user="the command"), _logging(options.verbose):
            _run(options, notes)
    except KeyboardInterrupt:
        say("interrupted; nothing was written")
        return 130
    except WrongOption as error:
        say(f"{error}; see --help")
        return 2
    except (ValueError, TypeError, MemoryError, OSError, RuntimeError, ImportError) as error:
        say((in_options(str(error)) or "out of memory") + likely_cause(notes))
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0


@contextlib.contextmanager
def _logging(is_verbose: bool) -> Iterator[None]:
    handler, level = logging.StreamHandler(), LOGGER.level
    handler.setFormatter(logging.Formatter("hclust-fast: %(asctime)s %(message)s", "%H:%M:%S"))
    if is_verbose:
        LOGGER.addHandler(handler)
        LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


def _run(options: argparse.Namespace, notes: list[str]) -> None:
    from .._analysis.tables.text import heading
    from .annotations import read_annotations
    from .reading import read_input
    from .writing import Writer, draft_of

    note, outputs = notes.append, options.outputs
    files = {
        "row_annotations": options.annotations,
        "column_annotations": options.column_annotations,
    }
    files = {argument: path for argument, path in files.items() if path}
    options.progress = sys.stderr.isatty() if options.progress is None else options.progress
    with draft_of(options.output, [options.input, *files.values()], outputs, note) as draft:
        tracks = {name: read_annotations(path, options, note) for name, path in files.items()}
        LOGGER.info("reading %s", printable(str(options.input)))
        needs_scipy = options.absent is not None
        given = [_while_loading(lambda: read_input(options, note), "scipy.sparse", needs_scipy)]
        LOGGER.info("read %d rows", len(given[0][0]))
        is_drawn = not set(DRAWN).isdisjoint(outputs)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            # Popping frees the table once the tree has its own copy.
            groups = _while_loading(lambda: _group(given.pop(), options, note), _REPORT, is_drawn)
        notes += dict.fromkeys(in_options(str(each.message)) for each in caught)
        LOGGER.info("writing %s", ", ".join(outputs))
        Writer(groups, options, note, tracks).write_all(draft)
    for each in notes:
        say(each)
    shown = repr(groups.tree)
    if options.needs_cut:
        shown = repr(groups) if "summary" in outputs else heading("Groups", groups._cut.facts())
    print(printable(f"{shown}\nWritten to {options.output}"), flush=True)


def _while_loading(work: Callable[[], Any], module: str, is_needed: bool) -> Any:
    """Loading SciPy or matplotlib takes as long as a small job, so both go on at once."""
    return side_by_side(work, lambda: importlib.import_module(module))[0] if is_needed else work()


def _group(
    given: tuple[Any, dict[str, Any]], options: argparse.Namespace, note: Callable[[str], None]
) -> hc.Groups:
    table, chosen = given
    names = list(getattr(table, "columns", range(table.shape[-1] if table.ndim == 2 else 0)))
    excluded = set(chosen.get("exclude", ()))
    features = [name for name in chosen.get("features", names) if name not in excluded]
    with _client(options.scheduler) as executor:
        tree = hc.cluster(
            table, options.method, metric=options.metric, missing=options.missing,
            similarity=options.similarity, symmetrize=options.symmetrize, workers=options.workers,
            progress=options.progress, row_scale=options.row_scale,
            max_height=options.max_height, max_memory=options.max_memory, executor=executor,
            **chosen, **options.method_args, **_settings(options, features),
        )  # fmt: skip
    if options.k is not None or options.height is not None:
        return tree.cut(options.k, height=options.height, min_size=options.min_size)
    if not options.needs_cut:
        return tree.cut(len(tree.index))
    groups = tree._best_cut(options.min_size)
    note(f"cut at k = {groups.k}, which has the best silhouette of those tried; -k sets another")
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


def _settings(options: argparse.Namespace, features: list[Any]) -> dict[str, Any]:
    """Give the arguments of `cluster` that take a value for each feature, and the metric's."""
    settings: dict[str, Any] = {
        name: value for name in ("p", "packed") if (value := getattr(options, name)) is not None
    }
    for argument, option, given in (
        ("scale", "--scale", options.scale),
        ("transform", "--transform", options.transform),
        ("feature_weights", "--feature-weight", options.feature_weight),
        ("kinds", "--kind", options.kind),
    ):
        by_text = {column: value for column, value in given if column}
        named = dict(zip(resolved(by_text, features, option), by_text.values(), strict=True))
        for_all = [value for column, value in given if not column][-1:]
        if for_all and not named and argument in ("scale", "transform"):
            settings[argument] = for_all[0]
        elif given:
            settings[argument] = {name: value for name in features for value in for_all} | named
    return settings
