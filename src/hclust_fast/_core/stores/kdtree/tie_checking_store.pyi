from .centre_store import CentreStore

NEAR_TIE: float

class TieCheckingStore(CentreStore):
    @property
    def met_tie(self) -> bool: ...
