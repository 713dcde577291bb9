"""Finds the header among the first lines of a text file or a sheet.

Whatever stands above the header is named in a note. A line that is neither a title nor as wide as
the table is refused.
"""

import argparse
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from .._inputs.names import shown

Note = Callable[[str], None]

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_MOST_COLUMNS = 200  # that are looked at to tell names from data


class Line(NamedTuple):
    """A line that is not empty. In a text file, a quoted field may carry it over line breaks."""

    number: int
    fields: list[str]
    text: str

    @property
    def filled(self) -> list[str]:
        return [field for field in self.fields if field.strip()]

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")


class Header(NamedTuple):
    names: list[str]  # may be one fewer than the columns, as R writes them
    first_row: int  # its position among the lines


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return bool(re.fullmatch(NUMBER, text.strip().replace(",", "."), re.ASCII))


def find_header(lines: list[Line], width: int, options: argparse.Namespace, note: Note) -> Header:
    """For a table of `width` columns. With --skip-rows, the first of the lines is no title."""
    start, has_header = 0, options.header is not False
    while options.skip_rows is None and _is_title(lines[start:], width, has_header):
        start += 1
    name_passed_over(lines[:start], note)
    if not has_header:
        return Header([""] * width, start)
    line = lines[start]
    names = [field.strip() for field in line.fields]
    as_header = f"line {line.number}, {shown(line.text)}, is read as the header; see --skip-rows"
    if _lacks_corner(lines[start:], width):
        # A title can be one field short too. Quotes, or rows that end in a separator, say no.
        if options.skip_rows is None and line.text[0] != '"' and lines[-1].fields[-1]:
            note(as_header)
        return Header(names, start + 1)
    if len(names) < width or any(names[width:]):
        other = min(lines, key=lambda each: abs(len(each.fields) - width))
        raise ValueError(
            f"{with_fields(line)}, but line {other.number:,} has {len(other.fields):,}; mend it, "
            "or pass --skip-rows with the number of lines above the header"
            + ", or --no-header if there is none"
            * (options.metric == "precomputed")
        )
    if (
        "" in names[1:width]
        and options.skip_rows is None
        and _starts_with_names(lines[start + 1 :])
    ):
        raise ValueError(
            f"lines {line.number:,} and {lines[start + 1].number:,} both look like a header; pass "
            "--skip-rows with the number of lines above the one that names the columns"
        )
    if width > 1 and line.filled == line.fields[:1] and options.skip_rows is None:
        note(as_header)
    return Header(names[:width], start + 1)


def with_fields(line: Line) -> str:
    return f"line {line.number:,} has {len(line.fields):,} field{'s' * (len(line.fields) > 1)}"


def name_passed_over(lines: list[Line], note: Note) -> None:
    if lines:
        listed = "; ".join(f"line {line.number:,}, {shown(line.text)}" for line in lines[:5])
        others = f"; and {len(lines) - 5:,} more, up to line {lines[-1].number:,}"
        note(f"passed over as titles or comments: {listed}{others if lines[5:] else ''}")


def _is_title(lines: list[Line], width: int, has_header: bool) -> bool:
    """Whether the first of the lines stands above the table."""
    if len(lines) < 2:
        return False
    line = lines[0]
    is_phrase = len(line.filled) == 1 and not is_number(line.filled[0])
    if len(line.fields) != width:
        is_remark = line.is_comment or is_phrase or _is_prose(line, lines[-1])
        return is_remark and not (has_header and _lacks_corner(lines, width))
    if not (has_header and (line.is_comment or is_phrase)):
        return False
    is_set_apart = lines[1].number > line.number + 1
    if width == 1:
        return (line.is_comment or is_set_apart) and not is_number(lines[1].fields[0])
    below = [each for each in lines[1:] if not each.is_comment and len(each.filled) > 1]
    if (has_names_below := _starts_with_names(below)) is not None:
        return has_names_below
    may_be_title = " " in line.fields[0].strip() if is_phrase else _is_prose(line, lines[-1])
    if may_be_title and not is_set_apart:
        raise ValueError(
            f"line {line.number:,}, {shown(line.text)}, may be a title or the header; pass "
            f"--skip-rows {line.number} if it is a title, or --skip-rows {line.number - 1} if not"
        )
    return is_set_apart and (is_phrase or may_be_title)


def _is_prose(line: Line, row: Line) -> bool:
    """Whether the line's separators are punctuation: a space follows them, unlike the row's."""
    is_spaced = [all(field[:1] == " " for field in each.fields[1:]) for each in (line, row)]
    return len(line.fields) > 1 and is_spaced == [True, False]


def _lacks_corner(lines: list[Line], width: int) -> bool:
    """Whether the first line is a header that leaves out the column of row names."""
    line = lines[0]
    if len(line.fields) != width - 1 or line.is_comment or _is_prose(line, lines[-1]):
        return False
    if width == 2 and not line.text.startswith('"'):
        # One unquoted name could as well be a title, or head numbers with decimal commas.
        separator = lines[1].text.removeprefix(lines[1].fields[0])[:1]
        if " " in line.text or separator not in ("\t", " "):
            return False
    return len(lines[1].fields) <= width and not _starts_with_names(lines[1:])


def _starts_with_names(lines: list[Line]) -> bool | None:
    """Whether the first line names the columns of the others; None if nothing shows it.

    A word above numbers is a name. A number above numbers is data, unless the numbers rise along
    the line as years do, and so is a word that comes again below.
    """
    words, numbers, repeats = 0, [], 0
    for top, *column in zip(*(line.fields[:_MOST_COLUMNS] for line in lines), strict=False):
        below = [text for text in column if text.strip() not in MISSING]
        if top.strip() in MISSING or not below:
            continue
        if not all(map(is_number, below)):
            repeats += top in below
        elif is_number(top):
            numbers.append(float(top.replace(",", ".")))
        else:
            words += 1
    if words > len(numbers):
        return True
    return False if repeats or any(a >= b for a, b in pairwise(numbers)) else None
