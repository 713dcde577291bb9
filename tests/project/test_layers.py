"""The folders import each other in one direction only, and no modules form a ring."""

import graphlib
import re
from pathlib import Path

import pytest

import hclust_fast as hc

ROOT = Path(__file__).parents[2]
# A folder may import only from the groups after its own.
LAYERS = [
    "_cli", "_analysis hierarchy sklearn", "_api", "_routes", "_plan", "_distances", "_runtime",
    "_inputs", "_core.spanning _core.tools",
    "_core.stores.matrix _core.stores.kdtree _core.stores.tiles _core.stores.graph", "_core.stores",
    "_core.algorithms _core.distances", "_core.simd", "_core.formulas", "_core.base",
]  # fmt: skip
RANKS = {folder: rank for rank, group in enumerate(LAYERS) for folder in group.split()}


def imports():
    """Each module's imports from the package, lazy ones and those for typing included."""
    files = [*ROOT.glob("hclust_fast/**/*.py"), *ROOT.glob("src/**/*.p[xy][dx]")]
    names = {path: path.with_suffix("").relative_to(ROOT).parts for path in files}
    names = {path: parts[parts.index("hclust_fast") + 1 :] for path, parts in names.items()}
    found = {".".join(parts): set() for parts in names.values() if parts[-1] != "__init__"}
    for path, parts in names.items():
        statement = r"^ *from (\.+|hclust_fast\.)([\w.]*) c?import (\([^)]*\)|.*)"
        for start, module, taken in re.findall(statement, path.read_text("utf-8"), re.M):
            base = [*(parts[: -len(start)] if start[0] == "." else ()), *filter(None, [module])]
            targets = {".".join(base), *(".".join([*base, n]) for n in re.findall(r"\w+", taken))}
            found.get(".".join(parts), set()).update(targets & found.keys() - {".".join(parts)})
    return found


def folder_of(module):
    return max((name for name in RANKS if f"{module}.".startswith(f"{name}.")), key=len)


def test_imports_follow_the_layers():
    pairs = [(module, target) for module, targets in imports().items() for target in targets]
    assert len(pairs) > 500
    assert [
        (module, target)
        for module, target in pairs
        if folder_of(module) != folder_of(target)
        and RANKS[folder_of(module)] >= RANKS[folder_of(target)]
    ] == []


def test_no_modules_form_a_ring():
    assert len(list(graphlib.TopologicalSorter(found := imports()).static_order())) == len(found)


def test_no_folder_holds_many_modules():
    for folder in (*ROOT.glob("hclust_fast/**"), *ROOT.glob("src/**"), *ROOT.glob("tests/*/")):
        modules = {path.stem for path in folder.glob("[a-z]*.p[yx]*")}
        assert folder.name == "__pycache__" or len(modules) <= 16, folder


@pytest.mark.parametrize("name", [name for name in hc.__all__ if name.islower()] + ["cluster"])
def test_public_functions_have_numpydoc_sections(name):
    sections = set(re.findall(r"(\w+)\n *-{4,}", getattr(hc, name).__doc__))
    assert {"Raises", "Examples"} <= sections
    assert "Returns" in sections or name == "validate"
