from ..._inputs.arrays import Array, Floats
from ..formulas.metrics import Term

def resampled_sums(columns: Floats, pairs: Array, term: Term, counts: Array) -> Floats: ...
