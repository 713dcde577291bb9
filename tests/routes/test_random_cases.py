"""A quick slice of random_cases.py."""

import pytest
from forced_routes import EVERY_ROUTE
from random_cases import check_case


@pytest.mark.parametrize("first", range(0, 4000, 500))
def test_random_cases(first):
    verified = set()
    for seed in range(first, first + 500):
        print("seed", seed)
        route, outcome = check_case(seed)
        verified |= {route} if outcome == "verified" else set()
    assert verified == set(EVERY_ROUTE)
