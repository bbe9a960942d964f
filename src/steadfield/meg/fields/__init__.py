"""The lead field as a function of position, pose and head model."""
