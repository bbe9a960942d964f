"""The lasso, the elastic net and the square-root lasso, by active sets."""
