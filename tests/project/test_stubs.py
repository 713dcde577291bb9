"""Each stub of the compiled core declares the public names of its module, and no others."""

import ast
import enum
import importlib.resources
import inspect
import sys

import pytest

from hclust_fast._core.base import arena

CORE = "hclust_fast._core"


def compiled_modules(package):
    """By way of the import system, since an editable install keeps its files in two trees."""
    for entry in importlib.resources.files(package).iterdir():
        if entry.name.endswith(".pyi"):
            yield f"{package}.{entry.name.removesuffix('.pyi')}", entry
        elif entry.is_dir() and entry.name.isidentifier() and not entry.name.startswith("_"):
            yield from compiled_modules(f"{package}.{entry.name}")


STUBS = dict(compiled_modules(CORE))


def declared(body):
    """The public names that some statements of a stub define, each with its statement."""
    names = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            names[node.target.id] = node
        elif isinstance(node, ast.Assign):
            names[node.targets[0].id] = node
    return {name: node for name, node in names.items() if not name.startswith("_")}


def defined(owner):
    """The public names of a module or a class, without those imported or inherited."""
    if isinstance(owner, enum.EnumMeta):
        return set(owner.__members__)
    return {
        name
        for name, value in vars(owner).items()
        if not (name.startswith("_") or inspect.ismodule(value) or isinstance(value, enum.Enum))
        and getattr(value, "__module__", None) not in sys.stdlib_module_names - {"builtins"}
        and not any(hasattr(base, name) for base in getattr(owner, "__bases__", ()))
    }


def compare(owner, body):
    stub = declared(body)
    assert set(stub) == defined(owner), owner
    for name, node in stub.items():
        value = getattr(owner, name)
        if isinstance(node, ast.ClassDef):
            compare(value, node.body)
        elif isinstance(node, ast.FunctionDef):
            arguments = [argument.arg for argument in node.args.args + node.args.kwonlyargs]
            assert arguments == list(inspect.signature(value).parameters), value


def test_the_stubs_are_found():
    assert arena.__name__ in STUBS


@pytest.mark.parametrize("name", sorted(STUBS))
def test_a_stub_agrees_with_its_module(name):
    compare(importlib.import_module(name), ast.parse(STUBS[name].read_text("utf-8")).body)
