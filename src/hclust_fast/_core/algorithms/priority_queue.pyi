from ..._runtime.thread_pool import Team
from .merge_log import Merges
from .store import Store

def run(store: Store, merges: Merges, team: Team | None = None) -> None: ...
