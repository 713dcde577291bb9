"""The files that the command can write, by the names that --outputs takes."""

FILES = {
    "labels": "labels.csv",
    "linkage": "linkage.npy",
    "summary": "summary.csv",
    "record": "record.json",
    "report": "report.html",
    "medoids": "medoids.csv",
    "newick": "tree.nwk",
    "merges": "merges.csv",
    "ordered": "ordered.csv",
    "heatmap": "heatmap.pdf",
}
DEFAULT = ("labels", "linkage", "summary", "record", "report")
OF_THE_TREE = ("linkage", "newick", "merges", "ordered", "heatmap")  # which need no cut
DRAWN = ("heatmap", "report")
