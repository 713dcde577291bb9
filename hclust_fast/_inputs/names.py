"""Helps with a name that is not known: a linkage, a metric, a column or an option."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 12
_LONGEST_SHOWN = 40


def shown(value: object) -> str:
    """The value's repr, cut short so that a message stays readable."""
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 4]}...{text[-1]}"


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the first few."""
    names = list(known)
    by_text = {str(each).casefold(): each for each in reversed(names)}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_text, 1):
        return f"did you mean {shown(by_text[nearest[0]])}?"
    listed = ", ".join(map(shown, names[:_MOST_LISTED]))
    others = len(names) - _MOST_LISTED
    return f"choose from {listed} and {others:,} more" if others > 0 else f"choose from {listed}"
