"""What `hclust-fast INPUT --method M --scale zscore -k 3 --no-checks` does, with the peers."""

import io
import json
import sys
from pathlib import Path

import fastcluster
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import metrics

_SAMPLE = 4000  # rows for the scores that visit every pair


def main(file, method):
    table, out = pd.read_csv(file), Path("out")
    X = ((table - table.mean()) / table.std()).to_numpy()
    Z = (fastcluster.linkage_vector if method == "ward" else fastcluster.linkage)(X, method)
    labels = pd.Series(hierarchy.fcluster(Z, 3, "maxclust"), name="cluster")
    summary = table.groupby(labels).mean().assign(size=labels.value_counts())
    scores = {
        "silhouette": metrics.silhouette_score(X, labels, sample_size=_SAMPLE, random_state=0),
        "calinski_harabasz": metrics.calinski_harabasz_score(X, labels),
        "davies_bouldin": metrics.davies_bouldin_score(X, labels),
    }
    if len(X) <= _SAMPLE:
        scores["cophenetic"] = hierarchy.cophenet(Z, pdist(X))[0]
    figure, tree = Figure(), io.StringIO()
    hierarchy.dendrogram(Z, 40, "lastp", ax=figure.add_subplot())
    figure.savefig(tree, format="svg")
    out.mkdir(exist_ok=True)
    labels.to_csv(out / "labels.csv")
    np.save(out / "linkage.npy", Z)
    summary.to_csv(out / "summary.csv")
    (out / "record.json").write_text(json.dumps({"method": method, "labels": labels.tolist()}))
    (out / "report.html").write_text(f"{tree.getvalue()}{summary.to_html()}{scores}")


if __name__ == "__main__":
    main(*sys.argv[1:])
