# Writes r_evidence.json. Run it in this folder.
suppressMessages({
  library(cluster); library(dendextend); library(dynamicTreeCut); library(jsonlite); library(pvclust)
})
table <- function(name) as.matrix(read.csv(paste0(name, ".csv"), row.names = 1))
arrests <- scale(table("USArrests"))
votes <- table("votes.repub")
votes <- votes[rowSums(is.na(votes)) < 10, ]
penguins <- read.csv("../../docs/penguins.csv")
penguins <- scale(na.omit(penguins[grep("_mm$|_g$", names(penguins))]))

dynamic <- function(method, metric, min_size, height = NULL) {
  d <- if (metric == "euclidean") dist(penguins) else as.dist(1 - cor(t(penguins)))
  labels <- lapply(0:4, function(deep) unname(cutreeDynamic(
    hclust(d, method), height, min_size, distM = as.matrix(d), deepSplit = deep, verbose = 0
  )))
  list(method = method, metric = metric, min_size = min_size, height = height, labels = labels)
}

set.seed(1)
fit <- pvclust(t(votes), "average", "correlation", nboot = 1000, quiet = TRUE)
gap <- clusGap(
  arrests, function(x, k) list(cluster = cutree(hclust(dist(x), "average"), k)), 8, B = 500,
  d.power = 2, verbose = FALSE
)$Tab
a <- hclust(dist(arrests), "average")
b <- hclust(dist(arrests, "manhattan"), "complete")
both <- dendlist(as.dendrogram(a), as.dendrogram(b))

write_json(list(
  dynamic = list(
    dynamic("average", "euclidean", 10), dynamic("complete", "correlation", 20),
    dynamic("ward.D2", "euclidean", 15), dynamic("average", "euclidean", 5, 0.9)
  ),
  support = list(
    height = fit$hclust$height, au = fit$edges$au, au_error = fit$edges$se.au,
    sizes = round(fit$r * ncol(votes)), counts = unname(as.matrix(fit$count))
  ),
  gap = list(log_w = gap[, "logW"], gap = gap[, "gap"], error = gap[, "SE.sim"]),
  compare = list(
    cophenetic = cor_cophenetic(a, b), baker_gamma = cor_bakers_gamma(a, b),
    robinson_foulds = c(dist.dendlist(both)),
    entanglement = entanglement(untangle(both, method = "step2side"), L = 2)
  )
), "r_evidence.json", digits = 10, auto_unbox = TRUE, null = "null")
