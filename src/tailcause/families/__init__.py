"""Distributions of an outcome, one record each."""
