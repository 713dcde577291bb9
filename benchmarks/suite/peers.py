"""The libraries that are compared, behind one signature."""

import fastcluster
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
LINKAGE_VECTOR = fastcluster.linkage_vector
