from ..._runtime.thread_pool import Team
from .merge_log import Merges
from .store import Store

class Rounds:
    def __init__(self, store: Store, merges: Merges, queries_per_merge: int) -> None: ...
    def run(self, team: Team) -> None: ...
