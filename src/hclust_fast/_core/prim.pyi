from .dendrogram import Merges
from .matrix import Matrix

def run(matrix: Matrix, merges: Merges) -> None: ...
