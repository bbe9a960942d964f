"""The evidence by which the default localiser is judged: real recordings first."""
