"""Change points of piecewise-constant signals."""
