from ..._runtime.thread_pool import ThreadPool
from .merge_log import MergeLog
from .store import Store

def run(store: Store, merges: MergeLog, threads: ThreadPool | None = None) -> None: ...
