"""Time the grid and draw it: cd benchmarks && python -m sweep ../docs/grid.png"""

import argparse
import json
import re
from contextlib import nullcontext
from pathlib import Path

from measure import duration, once, race, race_to_decide

from .cases import CASES
from .conditions import CONDITIONS
from .picture import Cell, draw

_SIZES = (10, 100, 1000, 2000, 5000, 20_000)
_UNDER_CONDITIONS = ("2 columns", "12 columns", "100 columns", "condensed")
_AT_LARGEST = ("2 columns", "12 columns", "hubs-8", "lattice-2", "condensed", "cosine", "estimator")


def _rows():
    """Each row's name, case, condition and sizes."""
    for name, case in CASES.items():
        sizes = _SIZES[: 3 if name == "a callable" else 6 if name in _AT_LARGEST else 5]
        yield name, case, nullcontext, sizes
    for condition, context in CONDITIONS.items():
        for name in _UNDER_CONDITIONS:
            yield f"{condition}: {name}", CASES[name], context, _SIZES[:5]


def _time(row, size, method, ours, peers):
    """The cell for the peer against which we are farthest from the floor."""
    first = [once(peer.call) for peer in peers]
    totals = [
        (seconds + peer.seconds_before) / peer.floor
        for seconds, peer in zip(first, peers, strict=True)
    ]
    close = [i for i, total in enumerate(totals) if total < 3 * min(totals) or first[i] < 0.01]

    def cell_for(times):
        cells = (
            Cell(row, size, method, times[0], time + peers[i].seconds_before, peers[i].floor)
            for i, time in zip(close, times[1:], strict=True)
        )
        return min(cells, key=lambda cell: cell.margin)

    if min(totals) > 0.5:  # a peer that takes seconds needs no warming up
        cell = cell_for([*race(ours, budget=0), *(first[i] for i in close)])
        if cell.margin > 1.5:
            return cell
    calls = (peers[i].call for i in close)
    return cell_for(race_to_decide(ours, *calls, margin=lambda times: cell_for(times).margin))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, nargs="?")
    parser.add_argument("--rows", default="", help="a pattern for the rows' names")
    parser.add_argument("--sizes", type=int, nargs="+", default=_SIZES)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--figures", type=Path, help="a JSON file for the times")
    options, cells = parser.parse_args(), []
    for name, case, condition, sizes in _rows():
        for n in sorted({*sizes} & {*options.sizes}) if re.search(options.rows, name) else ():
            sides = case(n, options.seed)
            with condition():
                found = [_time(name, n, method, *sides[method]) for method in sides]
            shown = (f"{duration(cell.ours)} {cell.text}{'!' * cell.is_missed}" for cell in found)
            print(f"{name:26}{n:6}", *(text.rjust(14) for text in shown), flush=True)
            cells += found
    print(f"{sum(cell.is_missed for cell in cells)} of {len(cells)} cells miss their aim (!)")
    if options.figures:
        options.figures.write_text(json.dumps(cells))
    if options.picture:
        draw(cells).savefig(options.picture)


main()
