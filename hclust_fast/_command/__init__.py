"""The `hclust-fast` command."""
