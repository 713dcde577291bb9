from .._team import Team
from .merges import Merges
from .store import Store

class Rounds:
    def __init__(self, store: Store, merges: Merges, queries_per_merge: int) -> None: ...
    def run(self, team: Team) -> None: ...
