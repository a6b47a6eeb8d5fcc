"""Rows in, a function of the covariates out: splines, boosting, a network, a user's own, and their stack."""
