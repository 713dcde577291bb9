from ..._runtime.thread_pool import ThreadPool
from .merge_log import MergeLog
from .store import Store

class Windows:
    def __init__(self, store: Store, merges: MergeLog, block: int) -> None: ...
    def run(self, threads: ThreadPool) -> int: ...
