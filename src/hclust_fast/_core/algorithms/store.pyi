from typing import Final

class Store:
    n: Final[int]
