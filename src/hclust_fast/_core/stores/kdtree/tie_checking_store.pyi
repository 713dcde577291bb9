from typing import Final

from .centre_store import CentreStore

NEAR_TIE: float

class TieCheckingStore(CentreStore):
    met_tie: Final[bool]
