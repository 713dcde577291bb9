"""Says which extra to install when an optional package is missing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, *packages: str, user: str = "this") -> Iterator[None]:
    """Name the extra if the block fails to import one of these top-level packages.

    An error from a package that is installed, but broken or of another version, passes unchanged.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        module = error.name or ""
        package = module.partition(".")[0]
        is_blocked = any(sys.modules.get(name, True) is None for name in (module, package))
        if package not in packages or not (module == package or is_blocked):
            raise
        raise ModuleNotFoundError(
            f"{user} needs {package}, which is in the extra '{extra}': "
            f"pip install 'hclust_fast[{extra}]'",
            name=package,
        ) from None
