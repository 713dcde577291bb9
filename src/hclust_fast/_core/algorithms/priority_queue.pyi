from .._team import Team
from .merges import Merges
from .store import Store

def run(store: Store, merges: Merges, team: Team | None = None) -> None: ...
