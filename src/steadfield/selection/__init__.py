"""Choice of a model: information criteria, support search and cross-validation."""
