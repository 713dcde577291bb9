"""The answers of R's packages in tests/data/r_evidence.json, and the tables that they are of."""

import json
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parents[1] / "data"
R = json.loads((DATA / "r_evidence.json").read_text())
ARRESTS = pd.read_csv(DATA / "USArrests.csv", index_col=0)
VOTES = pd.read_csv(DATA / "votes.repub.csv", index_col=0)
VOTES = VOTES[VOTES.isna().sum(axis=1) < 10]
PENGUINS = pd.read_csv(DATA.parents[1] / "docs" / "penguins.csv")
MEASURES = PENGUINS.filter(regex="_mm$|_g$")
