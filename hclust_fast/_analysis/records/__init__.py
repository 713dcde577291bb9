"""Records of an analysis, their formats and their replay."""
