"""What the source takes from other packages, and what it says when one is missing."""

import ast
import importlib
import re
import sys
from pathlib import Path

import pytest

from hclust_fast._runtime.extras import needs_extra

ROOT = Path(__file__).parents[2]


def private_imports(code):
    """The dotted names with a private part that the code imports, or reads from an import."""
    nodes, bound, names = list(ast.walk(ast.parse(code))), {}, []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                names.append(prefix + alias.name)
                bound[alias.asname or alias.name.partition(".")[0]] = names[-1]
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in bound:
            names.append(f"{bound[node.value.id]}.{node.attr}")
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names += [name.value for name in node.args[:1] if isinstance(name, ast.Constant)]
    foreign = (name for name in names if not name.startswith(("hclust_fast", ".")))
    return [name for name in foreign if re.search(r"(^|\.)_(?!_\w+__(\.|$))", name)]


def test_no_source_file_imports_a_private_name_from_another_package():
    sources = {path: path.read_text("utf-8") for path in ROOT.glob("hclust_fast/**/*.py")}
    for path in ROOT.glob("src/**/*.p[xy][dx]"):
        statement = r"^ *((?:from \S+ )?c?import (?:\([^)]*\)|.*))"
        imports = re.findall(statement, path.read_text("utf-8"), re.M)
        sources[path] = "\n".join(imports).replace("cimport", "import")
    assert len(sources) > 100
    assert not {path: found for path in sources if (found := private_imports(sources[path]))}


@pytest.mark.parametrize(
    "code",
    [
        "from scipy.cluster.hierarchy import _LINKAGE_METHODS",
        "from numpy._core import multiarray",
        "import numpy as np; np._core",
        "importlib.import_module('scipy._lib')",
    ],
)
def test_a_private_import_is_noticed(code):
    assert private_imports(code)


def test_a_missing_package_names_its_extra():
    with pytest.raises(ImportError, match=r"hclust_fast\[more\]"), needs_extra("more", "absent"):
        importlib.import_module("absent.part")


@pytest.mark.parametrize(
    "code", ["import absent", "import scipy.absent", "from scipy.cluster import absent"]
)
def test_any_other_failure_keeps_its_own_words(code):
    with pytest.raises(ImportError, match="absent"), needs_extra("scipy", "scipy"):
        exec(code)


def test_the_stand_in_without_scipy(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("scipy.", "hclust_fast.hier"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(ImportError, match="extra 'scipy'"):
        importlib.import_module("hclust_fast.hierarchy")
