"""Reports the share of a call that is done, from the calling thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .extras import needs_extra

Callback = Callable[[float], object]


class Progress:
    """Maps each stage's own fraction to the call's, which never falls."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback
        self._done = self._start = self._stop = 0.0

    def stage(self, stop: float) -> None:
        """What follows takes the call from where it is to `stop`."""
        self._start, self._stop = self._done, max(stop, self._done)

    def __call__(self, fraction: float) -> None:
        done = self._start + fraction * (self._stop - self._start)
        if self._done + 0.001 < done < 1:
            self._done = done
            self._callback(done)


@contextmanager
def reporting(progress: bool | Callback) -> Iterator[Progress | None]:
    if callable(progress):
        progress(0.0)
        yield Progress(progress)
        progress(1.0)
    elif progress not in (True, False):
        raise TypeError(f"progress must be True, False or a function, not {progress!r}")
    elif not progress:
        yield None
    else:
        with needs_extra("progress", "tqdm", user="progress=True"):
            from tqdm.auto import tqdm  # type: ignore[import-untyped,import-not-found,unused-ignore]
        layout = "linkage {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with (
            tqdm(total=1000, bar_format=layout, miniters=1) as bar,
            reporting(lambda done: bar.update(int(1000 * done) - bar.n)) as tracker,
        ):
            yield tracker
