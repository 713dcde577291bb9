from ...._inputs.arrays import Array
from .bounds import FilterBounds

def block_bytes(features: int) -> int: ...
def bound_block(
    bounds: FilterBounds, groups: Array, row_start: int, row_stop: int, start: int, stop: int
) -> Array: ...
