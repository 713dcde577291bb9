"""Has SciPy's own tests, as installed, call the stand-in. Loaded by test_hierarchy.py."""

from hclust_fast import hierarchy


def pytest_collection_modifyitems(items):
    for module in {item.module for item in items}:
        for name in vars(module).keys() & hierarchy.__all__:
            setattr(module, name, getattr(hierarchy, name))
        assert module.linkage.__module__ == "hclust_fast.hierarchy"
