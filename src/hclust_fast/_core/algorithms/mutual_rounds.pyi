from ..._runtime.thread_pool import ThreadPool
from .merge_log import MergeLog
from .store import Store

class Rounds:
    def __init__(self, store: Store, merges: MergeLog, queries_per_merge: int) -> None: ...
    def run(self, threads: ThreadPool) -> None: ...
