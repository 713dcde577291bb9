"""Times the evidence beside R's packages, and says how far the answers agree.

    python benchmarks/evidence.py [support] [dynamic] [gap] [compare] [large]

It needs Rscript with ALL, cluster, dendextend, dynamicTreeCut, pvclust and vegan. R runs once.
"""

import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import cell, duration, header, once, peak_memory, row, timed
from sklearn.metrics import adjusted_rand_score

import hclust_fast as hc

_GENES = "{library(ALL); data(ALL); exprs(ALL)}"
_SCRIPT = """
suppressMessages(suppressWarnings({{
  set.seed(1); x <- as.matrix({table}); {before}
  seconds <- system.time({timed})[["elapsed"]]
  writeBin(as.double(c(seconds, dim(x), t(x), {answers})), "{path}")
}}))
"""


def in_r(table, before, timed, answers):
    """R's seconds for the timed code, the table `x`, and the answers as one array."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out").as_posix()
        script = _SCRIPT.format(table=table, before=before, timed=timed, answers=answers, path=path)
        subprocess.run(["Rscript", "-"], input=script, text=True, check=True)
        values = np.fromfile(path)
    end = 3 + int(values[1] * values[2])
    return values[0], values[3:end].reshape(values[1:3].astype(int)), values[end:]


def best_of_three(function):
    result, first = timed(function)
    return result, min(first, once(function), once(function))


def support():
    """`error` is the root mean square of the differences in au, in their standard errors."""
    header("Table", "Resamples", "pvclust", "Time", "Largest difference in bp", "Error")
    for name, table, metric, count in (
        (
            "lung, 73 x 916 with gaps",
            "{data(lung, package='pvclust'); t(lung)}",
            "correlation",
            100,
        ),
        ("ALL, 128 x 1,000", f"t({_GENES}[1:1000, ])", "correlation", 40),
        ("varespec, 24 x 44", "{data(varespec, package='vegan'); varespec}", "euclidean", 1000),
        ("Boston, 14 x 506", "t(MASS::Boston)", "correlation", 1000),
    ):
        theirs, X, answers = in_r(
            table, "library(pvclust)",
            f"f <- pvclust(t(x), 'average', '{metric}', nboot={count}, quiet=TRUE)",
            "f$hclust$height, f$count[[6]], f$edges$au, f$edges$se.au",
        )  # fmt: skip
        heights, counts, au, error = answers.reshape(4, -1)
        missing = "pairwise" if np.isnan(X).any() else "error"
        tree = hc.cluster(X, "average", "none", metric, missing=missing)
        np.testing.assert_allclose(tree.Z[:, 2], heights)
        found, ours = best_of_three(partial(tree.support, count))
        is_fitted = (error > 0) & (found["au_error"] > 0)
        z = ((found["au"] - au) / np.hypot(found["au_error"], error))[is_fitted]
        row(
            name, f"10 x {count:,}", duration(theirs), cell(ours, theirs),
            f"{abs(found['bp'] - counts / count).max():.2f}", f"{np.sqrt((z**2).mean()):.2f}",
        )  # fmt: skip


def dynamic():
    """The first 12,000 genes of ALL. R is given the matrix, and neither tree is timed."""
    header("deep_split", "Clusters", "cutreeDynamic", "Time", "Adjusted Rand")
    _, X, answers = in_r(
        f"{_GENES}[1:12000, ]",
        "library(dynamicTreeCut); D <- 1 - tcrossprod(t(scale(t(x)))) / (ncol(x) - 1)\n"
        "h <- hclust(as.dist(D), 'average')",
        "f <- sapply(0:4, function(s) c(system.time(l <- cutreeDynamic(h, distM=D, deepSplit=s,"
        " verbose=0))[['elapsed']], l))",
        "f",
    )
    Z = hc.linkage(X, "average", "correlation")
    for deep, (theirs, *expected) in enumerate(answers.reshape(5, -1)):
        labels, ours = best_of_three(partial(hc.cut_dynamic, Z, X, "correlation", deep_split=deep))
        rand = adjusted_rand_score(labels, expected)
        row(deep, labels.max() + 1, duration(theirs), cell(ours, theirs), f"{rand:.4f}")


def gap():
    """k from 1 to 10. clusGap's function is given k, and so builds a tree for each, unless it keeps
    the last. `Error` is the largest difference in gap, in its standard errors."""
    header("Table", "References", "clusGap", "Time", "Against one that keeps its tree", "Error")
    for name, table, count in (
        ("mite, 70 x 35", "{data(mite, package='vegan'); sqrt(mite)}", 100),
        ("quakes, 1,000 x 5", "scale(quakes)", 30),
        ("ALL, 500 x 128", f"{_GENES}[1:500, ]", 20),
    ):
        theirs, X, (keeping, *expected) = in_r(
            table,
            "library(cluster); last <- NULL; tree <- function(x) hclust(dist(x), 'ward.D2')\n"
            "kept <- function(x) { if (!identical(x, last)) { last <<- x; h <<- tree(x) }; h }\n"
            "gap <- function(link) clusGap(x, function(x, k) list(cluster=cutree(link(x), k)), 10,"
            f" B={count}, d.power=2, verbose=FALSE)",
            "f <- gap(tree)",
            "system.time(gap(kept))[['elapsed']], f$Tab[, 'gap']",
        )
        tree = hc.cluster(X, "ward", "none")
        call = partial(tree.suggest_k, range(1, 11), gap=True, references=count)
        found, ours = best_of_three(call)
        error = (abs(found["gap"] - expected) / found["gap_error"]).max() * (count / 2) ** 0.5
        row(
            name,
            count,
            duration(theirs),
            cell(ours, theirs),
            f"{keeping / ours:.0f}x",
            f"{error:.1f}",
        )


def compare():
    """Average against complete linkage. Entanglement is dendextend's, with L = 2."""
    header("Leaves", "dendextend", "Time", "Largest difference", "Entanglement", "By step2side")
    for table in ("{data(BCI, package='vegan'); BCI}", f"t({_GENES}[1:1000, 1:64])"):
        theirs, X, (*expected, tangle) = in_r(
            table, "library(dendextend); a <- hclust(dist(x), 'average'); b <- hclust(dist(x))",
            "f <- c(cor_cophenetic(a, b), cor_bakers_gamma(a, b))",
            "f, entanglement(untangle(as.dendrogram(a), as.dendrogram(b), 'step2side'), L=2)",
        )  # fmt: skip
        trees = (hc.linkage(X, method) for method in ("average", "complete"))
        both, ours = best_of_three(partial(hc.compare, *trees))
        ends = np.array(both.plot().axes[1].collections[0].get_segments())[..., 1]
        worst = np.square(2 * np.arange(len(X)) - len(X) + 1).sum()
        error = abs(np.subtract([both.cophenetic, both.baker_gamma], expected)).max()
        row(
            len(X), duration(theirs), cell(ours, theirs), f"{error:.0e}",
            f"{np.square(np.diff(ends)).sum() / worst:.4f}", f"{tangle:.4f}",
        )  # fmt: skip


def large():
    """Sizes that R does not reach, on 200 noisy groups in 32 columns."""
    header("Call", "Time", "Peak memory")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 32))[rng.integers(200, size=100_000)]
    X = X * rng.random((len(X), 1)) * 2 + rng.normal(size=X.shape)
    Z = hc.linkage(X, "average", "correlation")
    trees = [hc.linkage(X[:10_000], method) for method in ("average", "ward")]
    for name, call in (
        ("cut_dynamic, 100,000 rows", partial(hc.cut_dynamic, Z, X, "correlation")),
        ("compare, 10,000 leaves", partial(hc.compare, *trees)),
        ("the same, with a PNG", lambda: hc.compare(*trees).plot().savefig(io.BytesIO())),
    ):
        row(name, duration(once(call)), f"{peak_memory(call) / 1e6:.0f} MB")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (support, dynamic, gap, compare, large)}
    for name in sys.argv[1:] or tables:
        print(f"\n{name}: {tables[name].__doc__}\n")
        tables[name]()
