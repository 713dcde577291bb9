from .merge_log import MergeLog
from .store import Store

def run(store: Store, merges: MergeLog, stays_near: bool = ...) -> None: ...
