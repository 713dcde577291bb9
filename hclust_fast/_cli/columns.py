"""Finds the columns that options name."""

from collections.abc import Collection, Sequence

from .._inputs.names import shown, suggestion


def listed[Name: str | int](
    given: list[str] | None, names: Sequence[Name], option: str
) -> list[Name]:
    """The names that an option lists, each once. A comma separates them, unless it is in one."""
    known = set(map(str, names))
    texts = [
        text.strip()
        for item in given or ()
        for text in ([item] if item in known else item.split(","))
    ]
    return list(dict.fromkeys(resolved(texts, names, option)))


def resolved[Name: str | int](
    texts: Collection[str], names: Sequence[Name], option: str
) -> list[Name]:
    """The names that the texts stand for. Letter case counts only where it tells two apart."""
    if not texts:
        return []
    exact = {str(name): name for name in names}
    folded: dict[str, list[Name]] = {}
    for text, name in exact.items():
        folded.setdefault(text.strip().casefold(), []).append(name)
    found = []
    for text in texts:
        matches = [exact[text]] if text in exact else folded.get(text.strip().casefold(), [])
        if len(matches) != 1:
            raise ValueError(
                f"{option} names {shown(text)}, which is not a column; {suggestion(text, names)}"
            )
        found += matches
    return found


def made_distinct(names: list[str]) -> list[str]:
    """A name that comes again gets _1, _2 and so on."""
    taken, repeats, distinct = set(names), dict[str, int](), []
    for name in names:
        new = name
        if name in repeats:
            while new in taken:
                repeats[name] += 1
                new = f"{name}_{repeats[name]}"
            taken.add(new)
        repeats.setdefault(name, 0)
        distinct.append(new)
    return distinct
