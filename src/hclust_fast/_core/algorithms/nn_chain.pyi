from .merge_log import Merges
from .store import Store

def run(store: Store, merges: Merges, stays_near: bool = ...) -> None: ...
