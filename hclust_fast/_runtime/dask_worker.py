"""What runs on a Dask worker. Everything arrives pickled by the caller, so Dask leaves it whole."""

import importlib.metadata
import pickle
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import Array

Parcel = tuple[Any, ...]  # a version, a pickle, and the buffers of its arrays


def pack(value: object) -> Parcel:
    """Without a copy of the arrays."""
    buffers: list[pickle.PickleBuffer] = []
    text = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return _version(), text, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)


def _version() -> str:
    return importlib.metadata.version("hclust_fast")


def _aligned(buffer: Array) -> Array:
    """Dask receives all of a message's buffers into one, end to end."""
    return buffer.copy() if buffer.ctypes.data % 8 else buffer


class WorkerState:
    """One worker's observations, and its copy of the function of the current pass.

    `steps` holds how to build that function, and then the merges that it has to repeat.
    """

    def __init__(self, parcel: Parcel, steps: Sequence[bytes] = ()) -> None:
        version, text, *buffers = parcel
        if version != _version():
            raise RuntimeError(
                f"a Dask worker has hclust_fast {_version()}, but the caller has {version}"
            )
        self._spec = pickle.loads(text, buffers=map(_aligned, buffers))
        self._steps, self._taken, self._lock = list(steps), 0, threading.Lock()
        self._function: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerState, (pack(self._spec), self._steps)  # for a worker that spills or retires

    def advance(self, place: int, steps: Sequence[bytes]) -> WorkerState:
        """Replace the steps from `place` on, and take them."""
        with self._lock:
            self._steps[place:] = steps
            if place == 0:
                self._taken, self._function = 0, None
        self._catch_up()
        return self

    def run(self, tasks: bytes) -> bytes:
        self._catch_up()
        return pickle.dumps(list(map(self._function, pickle.loads(tasks))), 5)

    def _catch_up(self) -> None:
        with self._lock:
            for step in map(pickle.loads, self._steps[self._taken :]):
                if self._taken:
                    self._function.repeat_merges(step)
                else:
                    self._function = step(self._spec)
                self._taken += 1
