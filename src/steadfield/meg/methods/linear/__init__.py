"""Methods whose estimate is a linear filter of the data."""
