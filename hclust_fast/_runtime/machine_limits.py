"""How many threads and how much memory a call may use."""

import contextlib
import functools
import math
import numbers
import os
import re
import sys
from pathlib import Path

import numpy as np

if sys.platform != "win32":
    import resource

MOST_WORKERS = 1024
_SHARE_OF_MACHINE = 0.8
_ALWAYS_FITS = 64 << 20  # needs below this do not look up the machine's limits
_LEAST_BUDGET = 4 << 20  # under `ulimit`, which can leave less than any machine has
_THREAD_RESERVE = 72 << 20  # the address space of a thread's stack and of its arena in glibc
_OWN_STATUS = Path("/proc/self/status")
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def check_workers(workers: int | None) -> int | None:
    if workers is None:
        return None
    if isinstance(workers, bool) or not isinstance(workers, numbers.Integral):
        raise TypeError(f"workers must be a whole number or None, not {workers!r}")
    if not (1 <= workers <= MOST_WORKERS or workers == -1):
        raise ValueError(f"workers must be from 1 to {MOST_WORKERS}, or -1 for all; got {workers}")
    return usable_cores() if workers == -1 else int(workers)


def workers_for(asked: int | None, is_small: bool = False) -> int:
    """`asked` has been checked."""
    return 1 if is_small else asked or _default_workers()


def _default_workers() -> int:
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(usable_cores(), int(cap)) if cap.isdecimal() and int(cap) else usable_cores()


def usable_cores() -> int:
    cores = os.process_cpu_count()
    return math.ceil(min(cores or 1, _container_cores()))


def parse_size(size: int | float | str) -> int:
    """Bytes, from a number or from text such as "4GB" or "512 MiB"."""
    if isinstance(size, str):
        match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", size.lower())
        if not match:
            raise ValueError(f"max_memory must be bytes or text such as '4GB', not {size!r}")
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    if isinstance(size, bool) or not isinstance(size, int | float | np.integer | np.floating):
        raise TypeError(f"max_memory must be bytes or text such as '4GB', not {size!r}")
    if not size >= 1:
        raise ValueError(f"max_memory must be at least 1 byte, not {size}")
    return int(min(size, sys.maxsize))


def format_size(size: float) -> str:
    """Rounded up, so that the text is a `max_memory` that suffices."""
    unit = min(max(int(math.log10(max(size, 1))) // 3, 1), 5)
    return f"{math.ceil(size / 1000**unit * 10) / 10:g} {' kMGTP'[unit]}B"


def too_large(what: str, needed: int, limit: int, is_default: bool, advice: str) -> MemoryError:
    """The error for anything that does not fit."""
    source = "the default max_memory on this machine" if is_default else "max_memory"
    return MemoryError(
        f"{what} needs {format_size(needed)} beyond the input, but {source} is "
        f"{format_size(limit)}. {advice}"
    )


def default_memory(wanted: int, held: int) -> int:
    """A share of what the machine, container or `ulimit` leaves beside `held` bytes of input."""
    if wanted <= _LEAST_BUDGET:
        return _ALWAYS_FITS
    budget = _ALWAYS_FITS
    if wanted > _ALWAYS_FITS:
        budget = max(int(_SHARE_OF_MACHINE * (machine_memory() - held)), _ALWAYS_FITS)
    return min(budget, max(int(_SHARE_OF_MACHINE * _address_space_left(held)), _LEAST_BUDGET))


def _address_space_left(held: int) -> int:
    """The bytes that `ulimit -v` and `ulimit -d` still allow, less a reserve for threads.

    Libraries and mapped files count toward these limits, so the use is read afresh for each call.
    """
    left = sys.maxsize
    if sys.platform != "win32":
        for kind, field in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                room = limit - (_own_usage(field) or held)
                left = min(left, max(room - _THREAD_RESERVE * (usable_cores() - 1), room // 2))
    return left


def _own_usage(field: str) -> int | None:
    """The bytes that Linux reports for this process under that name."""
    with contextlib.suppress(OSError):
        if match := re.search(rf"^{field}:\s*(\d+) kB".encode(), _OWN_STATUS.read_bytes(), re.M):
            return int(match[1]) << 10
    return None


@functools.cache
def machine_memory() -> int:
    limits = [sys.maxsize]  # Windows has no sysconf, but refuses at once what it cannot back
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    settings = _cgroup_settings("", "memory.max")
    settings += _cgroup_settings("memory", "memory.limit_in_bytes")
    return min(limits + [int(text) for text in settings if text.isdecimal()])


@functools.cache
def _container_cores() -> float:
    quotas = [text.split() for text in _cgroup_settings("", "cpu.max")]
    old_style = (_cgroup_settings("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    quotas += map(list, zip(*old_style, strict=False))
    return min(
        (int(quota) / int(period) for quota, period in quotas if quota.isdecimal()),
        default=math.inf,
    )


def _cgroup_settings(controller: str, name: str) -> list[str]:
    """A setting of this process's control group and of those above it. Version 2 has no name."""
    found = []
    with contextlib.suppress(OSError):
        for line in _OWN_CGROUP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                files = (_CGROUPS / controller / folder / name for folder in (own, *own.parents))
                found += [file.read_text().strip() for file in files if file.exists()]
    return found
