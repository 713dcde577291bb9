"""Reports the share of a call that is done, and logs its steps, from the calling thread."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .extras import needs_extra

Callback = Callable[[float], object]

LOGGER = logging.getLogger("hclust_fast")
_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Maps each stage's own fraction to the call's, which never falls.

    With a `level` of logging, it also logs the stages, and now and then the share that is done.
    """

    def __init__(self, callback: Callback, level: int = 0) -> None:
        self._callback, self._level = callback, level
        self._began = self._last_line = time.monotonic()
        self._done = self._start = self._stop = 0.0

    def note(self, message: str, *values: object) -> None:
        if self._level:
            self._last_line = time.monotonic()
            LOGGER.log(self._level, "%.1f s: " + message, self._last_line - self._began, *values)

    def stage(self, stop: float, name: str = "") -> None:
        """What follows takes the call from where it is to `stop`."""
        self._start, self._stop = self._done, max(stop, self._done)
        if name:
            self.note("%s", name)

    def __call__(self, fraction: float) -> None:
        done = self._start + fraction * (self._stop - self._start)
        if self._done + 0.001 < done < 1:
            self._done = done
            self._callback(done)
            if self._level and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
                self.note("%.0f%% done", 100 * done)


@contextmanager
def reporting(
    progress: bool | Callback, level: int = 0, name: str = "linkage"
) -> Iterator[Progress | None]:
    if callable(progress):
        progress(0.0)
        yield Progress(progress, level)
        progress(1.0)
    elif progress not in (True, False):
        raise TypeError(f"progress must be True, False or a function, not {progress!r}")
    elif not progress:
        yield Progress(lambda _: None, level) if level else None
    else:
        with needs_extra("progress", "tqdm", user="progress=True"):
            from tqdm.auto import tqdm  # type: ignore[import-untyped,import-not-found,unused-ignore]
        layout = name + " {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with (
            tqdm(total=1000, bar_format=layout, miniters=1) as bar,
            reporting(lambda done: bar.update(int(1000 * done) - bar.n), level) as tracker,
        ):
            yield tracker
