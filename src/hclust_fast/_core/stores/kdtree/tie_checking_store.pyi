from .centre_store import CentreStore

NEAR_TIE: float

class UntiedCentreStore(CentreStore):
    @property
    def met_tie(self) -> bool: ...
