from ..._inputs.arrays import Floats

class MedianHeaps:
    def __init__(self, points: Floats, sizes: Floats) -> None: ...
