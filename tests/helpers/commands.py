"""Runs the command, or only its reader, on a file that a test makes."""

import csv
from pathlib import Path

from hclust_fast._cli.options import parse
from hclust_fast._cli.reading import read_input

CHOICES = ["--method", "average", "--scale", "none", "--no-checks", "-o", "out"]


def save(content, name):
    """`content` is text, bytes, or a function that writes the file."""
    if callable(content):
        content(name)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def read(content, *options, name="in.csv"):
    """The table that would be clustered, and the notes as one text."""
    save(content, name)
    notes = []
    return read_input(parse([name, *CHOICES, *options]), notes.append)[0], "\n".join(notes)


def rows_of(name):
    with open(f"out/{name}", encoding="utf-8", newline="") as file:
        return list(csv.reader(file))
