"""The user's names, as a page, a picture or a table can hold them."""

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from .table import Array

# Control characters other than the line feed, lone surrogates, and the two that XML also forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def visible(value: object) -> str:
    """Convert to text, with each character that cannot be shown spelled as a Python escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def heading(title: str, facts: dict[str, str]) -> str:
    """Set a title over its facts, one a line."""
    return visible("\n".join([title, *(f"  {key:<10}{text}" for key, text in facts.items())]))


def as_index(names: Sequence[Hashable] | Array, name: str | None = None) -> pd.Index:
    """Make an index of these names, whatever characters they hold."""
    try:
        return pd.Index(names, name=name, tupleize_cols=False)
    except UnicodeEncodeError:  # pandas keeps text as UTF-8, which has no lone surrogates
        return pd.Index(names, object, name=name, tupleize_cols=False)
