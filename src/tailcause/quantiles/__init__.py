"""`quantile_effects`: what a yes/no treatment does to the quantiles of an outcome, into the far tail."""
