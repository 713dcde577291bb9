"""The libraries that are compared, behind one signature."""

import fastcluster
import numpy as np
import quitefastmst
import scipy.cluster.hierarchy
import scipy.spatial.distance

import hclust_fast as hc

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")

LINKAGE = {
    "hclust_fast": hc.linkage,
    "fastcluster": fastcluster.linkage,
    "scipy": scipy.cluster.hierarchy.linkage,
}
PDIST = {"hclust_fast": hc.pdist, "scipy": scipy.spatial.distance.pdist}
FROM_POINTS = {**LINKAGE, "linkage_vector": fastcluster.linkage_vector}


def has_vector_form(method):
    return method in ("single", "ward", "centroid", "median")


def spanning_tree(X):
    """The lengths of the edges, ascending."""
    return quitefastmst.mst_euclid(np.asarray(X))[0]
