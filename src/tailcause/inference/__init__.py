"""Folds, the parallel map, and influence values turned into errors, intervals and bands."""
