"""Structural DML: a likelihood whose parameters depend on the covariates."""
