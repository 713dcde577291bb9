from typing import Final

class SpinPool:
    n: Final[int]
    def __init__(self, n: int) -> None: ...
    def serve(self, worker: int) -> None: ...
    def dismiss(self) -> None: ...

class TimedSpinPool(SpinPool):
    seconds: Final[float]
    longest: Final[float]
