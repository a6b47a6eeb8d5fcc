"""What every estimator learns on the way: the outcome, the treatment, the overlap, and what was missed of them."""
