"""Splits delimited text into cells, and accounts for every line.

Python's csv module defines how a file is split, and gives the numbers of its lines. Where a regular
expression shows that Arrow's parser would split the rows in the same way, that one does the work.
"""

import argparse
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._inputs.names import shown
from ..cells import TEXT, as_numbers, named, table_of_rows
from ..header import Line, Note, find_header, is_number, name_passed_over, with_fields

_DELIMITERS = "\t;,|"  # the rarer in text, the earlier
_HEAD_LINES, _HEAD_CHARACTERS = 40, 1 << 18
_WIDEST_FOR_ARROW = 10_000  # columns, each of which costs it 10 kB
_MOST_COMMENTS = 1000  # above the header
_PHYLIP = re.compile(rb"\s*\d+[ \t]*[\r\n]\s*([A-Za-z]|\S+[ \t]+\S)")  # a count, then an item


class _Dialect(NamedTuple):
    delimiter: str
    has_quotes: bool
    skips_spaces: bool = False  # after a delimiter


class _QuoteError(ValueError):
    """A quote does not close a field as the CSV format requires."""

    def __init__(self, line: int) -> None:
        super().__init__(
            f"line {line:,} opens a quote that does not close its field; mend it, or pass "
            "--no-quotes if quotes are ordinary text"
        )
        self.line = line


def read_as_utf8(options: argparse.Namespace) -> bytes:
    with pa.input_stream(str(options.input)) as stream:  # which also unpacks .gz and .bz2
        data: bytes = stream.read()
    if options.encoding == "utf-8" and data.isascii():  # spares two copies
        return data
    try:
        return data.decode(options.encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise ValueError(
            f"{options.input} is not {options.encoding} text (byte {getattr(error, 'start', 0):,});"
            " pass --encoding with its encoding, such as cp1252 or utf-16"
        ) from None


def read_delimited(options: argparse.Namespace, note: Note) -> pa.Table:
    """A column of text for each field."""
    data = _without_footer(read_as_utf8(options), options.skip_footer)
    if options.format is None and options.skip_rows is None and _PHYLIP.match(data):
        raise ValueError(
            f"{options.input} starts with a lone number; pass --format phylip if that counts the "
            "items of a distance matrix, or else --format text"
        )
    readings = [(data, options.quotes is not False)]
    is_quoted = b'"' in data
    if options.quotes is not False and is_quoted and b'\\"' in data:  # R's escape of a quote
        readings.append((data.replace(b'\\"', b'""'), True))
    errors: list[ValueError] = []
    for text, has_quotes in readings:
        notes: list[str] = []
        try:
            table = _read_table(text, has_quotes, options, notes.append)
        except ValueError as error:
            errors.append(error)
            continue
        if options.quotes is None and is_quoted:
            _refuse_swallowed_rows(text, table, options)
        for each in notes:
            note(each)
        return table
    if options.quotes is None and isinstance(errors[0], _QuoteError):
        with suppress(ValueError):  # nothing is quoted, but some text starts with a quote
            table = _read_table(data, False, options, note)
            if not any(name.startswith('"') for name in table.column_names):
                note("quotes are read as text, since they do not enclose fields")
                return table
    raise errors[0]


def _without_footer(data: bytes, lines: int) -> bytes:
    end = len(data)
    for _ in range(lines):
        while end and data[end - 1 : end].isspace():
            end -= 1
        end = max(data.rfind(b"\n", 0, end), data.rfind(b"\r", 0, end), 0)
    return data[:end]


def _physical_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _lines(data: bytes, dialect: _Dialect, skipped: int) -> Iterator[Line]:
    """The lines that are not blank, after the first `skipped`."""
    parts: list[str] = []

    def remembered() -> Iterator[str]:
        for part in islice(_physical_lines(data), skipped, None):
            parts.append(part)
            yield part

    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        remembered(),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quotes else csv.QUOTE_NONE,
        skipinitialspace=dialect.skips_spaces or dialect.delimiter == " ",
        strict=True,
    )
    number = skipped + 1
    try:
        for fields in reader:
            if (text := "".join(parts).rstrip("\r\n")) and not text.isspace():
                yield Line(number, fields, text)
            number += len(parts)
            parts.clear()
    except csv.Error:
        raise _QuoteError(number) from None


def _head(lines: Iterator[Line]) -> list[Line]:
    """The first few lines that hold something, and all the comments above them."""
    head: list[Line] = []
    count = characters = 0
    for line in lines:
        if line.filled:
            head.append(line)
            if count or not line.is_comment or len(head) > _MOST_COMMENTS:
                count, characters = count + 1, characters + len(line.text)
        if count >= _HEAD_LINES or (count >= 5 and characters > _HEAD_CHARACTERS):
            break
    return head


def _widths(head: list[Line]) -> Counter[int]:
    """How many lines have each number of fields above 1. Only the last opening comment counts."""
    comments = next((place for place, line in enumerate(head) if not line.is_comment), 0)
    widths = (len(line.fields) for line in reversed(head[max(comments - 1, 0) :]))
    return Counter(width for width in widths if width > 1)


def _is_split(head: list[Line], mark: str) -> bool:
    """Whether most of the last lines have several fields; all of them, if spaces split them."""
    is_split = [len(line.fields) > 1 for line in head[1:][-5:] or head]
    return all(is_split) if mark == " " else 2 * sum(is_split) >= len(is_split)


def _choose_dialect(
    data: bytes, has_quotes: bool, options: argparse.Namespace
) -> tuple[_Dialect, list[Line]]:
    """The delimiter that splits the most lines, most evenly, into most numbers; and the head."""
    heads: dict[str, list[Line]] = {}
    errors: list[_QuoteError] = []
    for mark in options.delimiter or _DELIMITERS + " ":
        try:
            heads[mark] = _head(_lines(data, _Dialect(mark, has_quotes), options.skip_rows or 0))
        except _QuoteError as error:
            errors.append(error)

    def score(mark: str) -> tuple[int, int, int]:
        widths, head = _widths(heads[mark]), heads[mark]
        evenly = max(widths.values(), default=0)
        numbers = sum(is_number(field) for line in head[-5:] for field in line.fields[:9])
        texts = "\n".join(line.text for line in head)
        if mark == options.decimal == "," and not re.search(r"\D,|,\D", texts):
            return -1, 0, 0
        if mark == " ":  # which also stands between words, so it has to do much better
            return 2 * evenly // 3 if numbers or '"' in texts else -1, 0, 0
        return widths.total(), evenly or mark == ",", numbers

    best = max(heads, key=score, default=None)
    # A quote can trip the true delimiter, which must not hand the file to one that splits less.
    if best is None or (errors and not _is_split(heads[best], best)):
        raise max(errors, key=lambda error: error.line)
    splits = [line.fields[1:] for line in heads[best] if line.fields[1:] and not line.is_comment]
    starts = {field[:1] for fields in splits for field in fields}
    if starts - {""} == {" "}:
        dialect = _Dialect(best, has_quotes, skips_spaces=True)
        return dialect, _head(_lines(data, dialect, options.skip_rows or 0))
    return _Dialect(best, has_quotes), heads[best]


def _read_table(data: bytes, has_quotes: bool, options: argparse.Namespace, note: Note) -> pa.Table:
    dialect, head = _choose_dialect(data, has_quotes, options)
    if not head:
        raise ValueError(f"{options.input} has no rows")
    widths = _widths(head)
    width = max(widths, key=widths.__getitem__, default=1)
    is_triangle = options.metric == "precomputed" and max(widths.values(), default=0) <= 2
    if is_triangle:  # whose lines may end at the diagonal
        width = _triangle_width(data, dialect, head, options.header is not False)
    elif options.delimiter is None and options.header is not False:
        _refuse_split_column(head, dialect.delimiter)
    header = find_header(head, width, options, note)
    if header.first_row == len(head):
        raise ValueError(f"{options.input} has no rows of data")
    above = options.skip_rows or 0
    if header.first_row:  # the head leaves out empty rows, and a triangle may start with one
        last = head[header.first_row - 1]
        above = last.number + len(re.findall(r"\r\n?|\n", last.text))
    start = sum(len(line.encode()) for line in islice(_physical_lines(data), above))
    longest = max(len(line.text) for line in head)
    cells = _split_regular(pa.py_buffer(data)[start:], dialect, width, longest, b'"' in data)
    if cells is None:
        cells = table_of_rows(_rows(_lines(data, dialect, above), width, is_triangle, note), width)
    return named(cells, header.names)


def _triangle_width(data: bytes, dialect: _Dialect, head: list[Line], has_header: bool) -> int:
    """The longest line's fields, and one more if the lines end before the diagonal."""
    last = next(_lines(data[len(_without_footer(data, 1)) :], dialect, 0), head[-1])
    last = head[-1] if last.is_comment else last
    width = max([len(last.fields), *_widths(head)])
    for place, (line, below) in enumerate(pairwise(head)):
        if (len(line.fields), len(below.fields)) == (1, 2) and not is_number(line.text):
            if len({each.fields[-1] for each in head[place + 1 :]}) > 1:  # so it is no diagonal
                width = max(width, len(last.fields) + 1)
                line.fields.extend([] if has_header else [""] * (width - 1))  # and is no title
            break
    return width


def _refuse_split_column(head: list[Line], mark: str) -> None:
    """One name above the likes of 1,5 or 10 mm heads one column, unless R numbered the rows."""
    starts = [line.text.partition(mark)[0] for line in head[1:]]
    if mark not in ", " or [len(line.fields) for line in head] != [1] + [2] * max(len(starts), 1):
        return
    is_counting = mark == " " and starts == [str(row + 1) for row in range(len(starts))]
    if all(map(is_number, starts)) and not is_counting:
        raise ValueError(
            f"{with_fields(head[0])}, but {shown(head[1].text)} below it splits into 2; pass "
            + ("--decimal ," if mark == "," else "--delimiter tab")
            + " if that is one value, or else --delimiter "
            + ("," if mark == "," else "space")
        )


def _split_regular(
    body: pa.Buffer, dialect: _Dialect, width: int, longest_line: int, may_have_quotes: bool
) -> pa.Table | None:
    """None unless every line has `width` fields, and every quote encloses a whole field."""
    mark = dialect.delimiter
    if not mark.isascii() or width > _WIDEST_FOR_ARROW:
        return None
    if mark == " " or (may_have_quotes and dialect.has_quotes):
        mark = rf"\x{ord(mark):02x}"
        field = rf'(?:"(?:[^"]|"")*"|[^"\r\n{mark}]{"+" if dialect.delimiter == " " else "*"})'
        pattern = rf"\A(?:{field}(?:{mark}{field})*(?:[\r\n]+|\z))*\z"
        ends = pa.array([0, len(body)], pa.int64()).buffers()[1]
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, body])
        if not pc.match_substring_regex(whole, pattern)[0].as_py():
            return None
    names = list(map(str, range(width)))
    try:
        cells = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=min(max(512 * longest_line, 1 << 22), 1 << 30)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.has_quotes and '"',
                newlines_in_values=may_have_quotes and dialect.has_quotes,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        return None
    if dialect.skips_spaces:
        return pa.table([pc.ascii_ltrim(column, " ") for column in cells.columns], names)
    return cells


def _rows(lines: Iterator[Line], width: int, is_triangle: bool, note: Note) -> Iterator[list[str]]:
    comments = []
    for line in lines:
        count = len(line.fields)
        if count == width:
            yield line.fields
        elif line.is_comment:
            comments.append(line)
        elif not any(line.fields[width:]) and (count > width or is_triangle or not line.filled):
            yield list(islice(chain(line.fields, [""] * width), width))
        else:
            later = [len(each.fields) for each in islice(lines, 1000)]
            advice = "--skip-footer with the number of lines below the table"
            if later[:2] == [count + 1, count + 2] and not is_triangle:
                advice = "--metric precomputed if this is a triangle of distances"
            elif width in later:
                advice = "--skip-rows if the table starts further down"
            raise ValueError(
                f"{with_fields(line)}, but the table has {width:,}; mend it, or pass {advice}"
            )
    name_passed_over(comments, note)


def _refuse_swallowed_rows(data: bytes, table: pa.Table, options: argparse.Namespace) -> None:
    """Two stray quotes, such as ditto marks, make one valid field of the rows between them."""
    if max(data.count(b"\n"), data.count(b"\r")) <= len(table) + (options.header is not False):
        return
    cells = pa.chunked_array([part for column in table.columns for part in column.chunks], TEXT)
    if not any(pc.any(pc.match_substring(cells, end)).as_py() for end in "\n\r"):
        return
    strays = re.sub(rb'"[^"\r\n\t;,|][^"\r\n]*"', b"text", data)  # quotes that close are no strays
    try:
        unquoted = _read_table(strays, False, options, lambda _: None)
    except ValueError:
        return
    if len(unquoted) <= len(table) or unquoted.num_columns != table.num_columns:
        return
    quoted_words, unquoted_words = (
        as_numbers(each.columns, options.decimal)[1].any(axis=1).sum() for each in (table, unquoted)
    )
    if unquoted_words <= quoted_words:
        lines = _lines(data, _choose_dialect(data, True, options)[0], options.skip_rows or 0)
        number = next(line.number for line in lines if re.search("[\r\n]", line.text))
        raise ValueError(
            f"line {number:,} opens a quote that takes in lines which look like rows; mend it "
            "or pass --no-quotes if they are rows, or --quotes if they are one text"
        )
